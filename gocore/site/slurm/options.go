package slurm

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Options are sbatch's options in their order, each as "--name" or "--name=value".
type Options []string

// Get returns an option's last value, which is the one that sbatch uses.
func (o Options) Get(name string) (value string, found bool) {
	for _, option := range slices.Backward(o) {
		if n, value := SplitOption(option); n == name {
			return value, true
		}
	}
	return "", false
}

// Value is Get for an option that cannot be empty.
func (o Options) Value(name string) string { value, _ := o.Get(name); return value }

// Has reports whether an option is given.
func (o Options) Has(name string) bool { _, found := o.Get(name); return found }

// Without returns a copy that lacks the named options.
func (o Options) Without(names ...string) Options {
	return slices.DeleteFunc(slices.Clone(o), func(option string) bool {
		name, _ := SplitOption(option)
		return slices.Contains(names, name)
	})
}

// SplitOption returns the name and the value of one of Options.
func SplitOption(option string) (name, value string) {
	name, value, _ = strings.Cut(strings.TrimPrefix(option, "--"), "=")
	return name, value
}

var (
	shortNames = map[byte]string{'A': "account", 'a': "array", 'B': "extra-node-info", 'b': "begin",
		'C': "constraint", 'c': "cpus-per-task", 'D': "chdir", 'd': "dependency", 'e': "error", 'F': "nodefile",
		'G': "gpus", 'H': "hold", 'h': "help", 'i': "input", 'J': "job-name", 'k': "no-kill", 'L': "licenses",
		'M': "clusters", 'm': "distribution", 'N': "nodes", 'n': "ntasks", 'O': "overcommit", 'o': "output",
		'p': "partition", 'Q': "quiet", 'q': "qos", 'S': "core-spec", 's': "oversubscribe", 't': "time",
		'V': "version", 'v': "verbose", 'W': "wait", 'w': "nodelist", 'x': "exclude"}
	// switches never take the next argument as their value.
	switches = strings.Fields(`consolidate-segments contiguous exclusive external get-user-env help hold
		ignore-pbs nice no-kill no-requeue oom-kill-step overcommit oversubscribe parsable propagate quiet reboot
		requeue resv-ports spread-job spread-segments stepmgr test-only usage use-min-nodes verbose version wait`)
	// valued holds the other options that sfabric reads, so that it knows their abbreviations.
	valued = strings.Fields(`array chdir clusters comment constraint cpus-per-task error gpus gpus-per-node
		gpus-per-task gres job-name mem mem-per-cpu network nodelist nodes ntasks ntasks-per-node output partition time wrap`)
)

// ParseOptions reads options as sbatch does, up to "--" or the first other word,
// and returns the words that follow. An option that it does not know, such as a
// SPANK plugin's, takes the next word unless that is an option too. The caller's
// own options are in own, true for those that take a value.
func ParseOptions(args []string, own map[string]bool) (options Options, rest []string, err error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "-" {
		word := args[0]
		if args = args[1:]; word == "--" {
			break
		}
		if word[1] != '-' {
			if word, args, err = lengthen(word, args); err != nil {
				return nil, nil, err
			}
		}
		name, value, hasValue := strings.Cut(word[2:], "=")
		needsValue, known := own[name]
		if !known {
			name = complete(name)
			needsValue, known = !slices.Contains(switches, name), slices.Contains(valued, name)
		}
		switch follows := len(args) > 0 && args[0] != "--"; {
		case hasValue:
			name += "=" + value
		case needsValue && follows && (known || !strings.HasPrefix(args[0], "-")):
			name, args = name+"="+args[0], args[1:]
		case needsValue && known:
			return nil, nil, fmt.Errorf("--%s needs a value", name)
		}
		options = append(options, "--"+name)
	}
	return options, args, nil
}

// lengthen turns the first of a run of short options into its long form.
func lengthen(word string, args []string) (string, []string, error) {
	name, ok := shortNames[word[1]]
	switch tail := word[2:]; {
	case !ok:
		return "", nil, fmt.Errorf("%s is not an option of sbatch; put a command's own options after --", word)
	case tail == "":
	case slices.Contains(switches, name) && name != "no-kill":
		args = append([]string{"-" + tail}, args...)
	default:
		name += "=" + tail
	}
	return "--" + name, args, nil
}

// complete spells out an abbreviation that fits one known option.
func complete(name string) string {
	fits := slices.DeleteFunc(slices.Concat(switches, valued), func(n string) bool { return !strings.HasPrefix(n, name) })
	if len(fits) == 1 {
		return fits[0]
	}
	return name
}

var (
	directiveWord = regexp.MustCompile(`#.*|(?:"[^"]*"|'[^']*'|\\.|[^\s#])+`)
	quoting       = regexp.MustCompile(`"([^"]*)"|'([^']*)'|\\(.)`)
)

// Directives returns the options on the #SBATCH lines that open a script.
func Directives(script string) (Options, error) {
	var words []string
	for line := range strings.Lines(script) {
		if text, ok := strings.CutPrefix(line, "#SBATCH"); ok {
			for _, word := range directiveWord.FindAllString(text, -1) {
				if word[0] != '#' {
					words = append(words, quoting.ReplaceAllString(word, "$1$2$3"))
				}
			}
		} else if text := strings.TrimSpace(line); text != "" && text[0] != '#' {
			break
		}
	}
	options, rest, err := ParseOptions(words, nil)
	if len(rest) > 0 {
		err = fmt.Errorf("%q on an #SBATCH line is not an option", rest[0])
	}
	return options, err
}

var variables = [][2]string{{"SBATCH_ARRAY_INX", "array"}, {"SLURM_CLUSTERS", "clusters"}, {"SBATCH_CLUSTERS", "clusters"},
	{"SBATCH_CONSTRAINT", "constraint"}, {"SBATCH_GPUS", "gpus"}, {"SBATCH_GPUS_PER_NODE", "gpus-per-node"},
	{"SBATCH_ERROR", "error"}, {"SBATCH_OUTPUT", "output"},
	{"SBATCH_GRES", "gres"}, {"SBATCH_JOB_NAME", "job-name"}, {"SBATCH_MEM_PER_CPU", "mem-per-cpu"},
	{"SBATCH_MEM_PER_NODE", "mem"}, {"SBATCH_NETWORK", "network"}, {"SBATCH_PARTITION", "partition"}}

// Environment returns those of the options that sfabric reads which sbatch would
// take from variables. They outrank directives, and yield to the command line.
func Environment() Options {
	var options Options
	for _, v := range variables {
		if value := os.Getenv(v[0]); value != "" {
			options = append(options, "--"+v[1]+"="+value)
		}
	}
	return options
}
