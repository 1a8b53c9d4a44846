package cluster

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// Version is the release of the Slurm under test, such as "22.05". Releases
// compare as strings.
var Version = sync.OnceValue(func() string {
	text, _ := exec.Command(findProgram("slurmctld"), "-V").Output() // Start reports a missing Slurm
	return regexp.MustCompile(`\d\d\.\d\d`).FindString(string(text))
})

// Build is the folder that holds sfabric's bin/ and lib/slurm/.
var Build = sync.OnceValue(func() string {
	if dir := os.Getenv("SFABRIC_BUILD"); dir != "" {
		return dir
	}
	module, _ := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Join(filepath.Dir(string(module)), "build")
})

func slurmPrefix() string { return cmp.Or(os.Getenv("SLURM_PREFIX"), "/usr") }

// searchPath puts the programs under test before any others of their names.
func searchPath() string {
	return strings.Join([]string{
		Build() + "/bin", slurmPrefix() + "/bin", slurmPrefix() + "/sbin", os.Getenv("PATH"), "/usr/sbin",
	}, ":")
}

func findProgram(name string) string {
	for _, dir := range filepath.SplitList(searchPath()) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && !strings.Contains(name, "/") {
			return path
		}
	}
	return name
}

func (c *Cluster) stockPlugins() string {
	for _, pattern := range []string{"lib*/slurm*", "lib/*/slurm*"} {
		if found, _ := filepath.Glob(filepath.Join(slurmPrefix(), pattern, "select_cons_tres.so")); found != nil {
			return filepath.Dir(found[0])
		}
	}
	c.t.Fatalf("no Slurm is installed under %s; run make deps, or set SLURM_PREFIX", slurmPrefix())
	return ""
}

// copyPlugins lets other users read the plugin, a test damage it, and make
// rebuild it meanwhile. An installed plugin is among Slurm's own already.
func (c *Cluster) copyPlugins() {
	c.check(os.Mkdir(c.Path("plugins"), 0o755))
	if built, _ := filepath.Glob(Build() + "/lib/slurm/*.so"); built != nil {
		c.Run("install", append([]string{"-t", "plugins"}, built...)...)
	}
}

// sanitizerEnv gives slurmctld alone the sanitized plugin, if there is one to
// test: every Slurm command loads the plugin, and they lack the runtime.
func (c *Cluster) sanitizerEnv() []string {
	plugin := os.Getenv("SFABRIC_SANITIZED")
	if plugin == "" {
		return nil
	}
	c.Run("install", "-D", "-t", "sanitized", plugin)
	c.check(os.Symlink("../plugins/libsfabric.so", c.Path("sanitized/libsfabric.so")))
	c.WriteFile("sanitized.conf", "Include {dir}/slurm.conf\nPluginDir={dir}/sanitized:"+c.stockPlugins()+"\n")
	return []string{
		"SLURM_CONF=" + c.Path("sanitized.conf"),
		"LD_PRELOAD=" + c.Run("cc", "-print-file-name=libasan.so") + ":" + c.Path("loopback.so"),
		// slurmctld frees little when it exits, and its plugins repeat its globals.
		"ASAN_OPTIONS=detect_leaks=0:detect_odr_violation=0:log_path=" + c.Path("sanitizer"),
		"UBSAN_OPTIONS=print_stacktrace=1:log_path=" + c.Path("sanitizer"),
	}
}
