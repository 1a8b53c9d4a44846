package replay

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"sfabric/gocore/site/config"
)

// SacctCommand prints a log that ReadLog takes.
const SacctCommand = "sacct -aXP --noconvert -S now-90days -o JobID,Submit,Elapsed,NNodes,Timelimit,QOS,Partition,Account,JobName"

const sacctAdvice = "make one with: " + SacctCommand

// sacct is a table with a header, parted by --delimiter or else by spaces.
type sacct struct {
	delimiter   string
	header      []string // in lower case
	submissions map[config.Submission]*config.Submission
}

// sacctHeader returns nil if the line is not one.
func sacctHeader(line string) (format, error) {
	s := &sacct{submissions: map[config.Submission]*config.Submission{}}
	if at := strings.IndexAny(line, "|\t;,"); at >= 0 {
		s.delimiter = line[at : at+1]
	}
	s.header = s.split(strings.ToLower(line))
	has := func(names ...string) bool {
		return slices.ContainsFunc(s.header, func(name string) bool { return slices.Contains(names, name) })
	}
	if !has("jobid", "jobidraw", "submit", "nnodes") || slices.ContainsFunc(s.header, func(name string) bool { return strings.Contains(name, "sacct ") }) {
		return nil, nil
	}
	switch {
	case !has("submit"):
		return nil, errors.New("there is no column Submit; " + sacctAdvice)
	case !has("nnodes", "allocnodes"):
		return nil, errors.New("there is no column NNodes; " + sacctAdvice)
	case !has("elapsed", "elapsedraw") && (!has("start") || !has("end")):
		return nil, errors.New("there is no column Elapsed; " + sacctAdvice)
	}
	return s, nil
}

func (s *sacct) split(line string) (cells []string) {
	switch s.delimiter {
	case "":
		return strings.Fields(line)
	case "|": // sacct's own, which quotes nothing
		cells = strings.Split(line, "|")
	default:
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma, reader.LazyQuotes = rune(s.delimiter[0]), true
		cells, _ = reader.Read() // with lazy quotes, any one line can be read
	}
	for i := range cells {
		cells[i] = strings.Trim(cells[i], " \t\"")
	}
	return cells
}

func (s *sacct) read(line string) (Job, bool, error) {
	cells := s.split(line)
	if strings.Trim(line, `- "`+s.delimiter) == "" || slices.EqualFunc(cells, s.header, strings.EqualFold) {
		return Job{}, false, nil
	}
	if at := slices.Index(s.header, "jobname"); at >= 0 && len(cells) > len(s.header) && s.delimiter == "|" {
		end := at + 1 + len(cells) - len(s.header) // the name holds the delimiter
		cells = slices.Replace(cells, at, end, strings.Join(cells[at:end], s.delimiter))
	}
	for s.delimiter == "\t" && len(cells) < len(s.header) {
		cells = append(cells, "") // lines come trimmed
	}
	r := row{header: s.header, cells: cells}
	if id := r.text("jobid", "jobidraw"); strings.Contains(id, ".") {
		return Job{}, false, nil // a step
	}
	if len(cells) != len(s.header) {
		return Job{}, false, fmt.Errorf("it has %d columns and the header has %d; %s", len(cells), len(s.header), sacctAdvice)
	}
	job := r.job()
	submission := config.Submission{Name: r.text("jobname"), Account: r.text("account"), Partition: r.text("partition"), QoS: r.text("qos")}
	if job.Submission = s.submissions[submission]; job.Submission == nil {
		job.Submission = new(submission)
		s.submissions[submission] = job.Submission
	}
	return job, true, r.err
}

// row reads cells by their column's name, and keeps the first error.
type row struct {
	header, cells []string
	err           error
}

func (r *row) text(names ...string) string {
	for _, name := range names {
		if at := slices.Index(r.header, name); at >= 0 && at < len(r.cells) {
			return r.cells[at]
		}
	}
	return ""
}

func (r *row) job() Job {
	job := Job{Submit: r.instant("submit"), Nodes: r.nodes()}
	switch {
	case slices.Contains(r.header, "elapsedraw"):
		job.Work = r.span("elapsedraw", 1)
	case slices.Contains(r.header, "elapsed"):
		job.Work = r.span("elapsed", 1)
	default:
		if start := r.instant("start"); start > 0 {
			job.Work = r.instant("end") - start
		}
	}
	if job.Submit == 0 {
		r.fail("submit", r.text("submit"), "a time such as 2027-01-31T08:00:00")
	}
	job.Limit = limitOf(max(r.span("timelimit", 60), r.span("timelimitraw", 60)))
	return job
}

func (r *row) fail(column, text, wanted string) {
	r.err = cmp.Or(r.err, fmt.Errorf("%s is %.30q, which is not %s", column, text, wanted))
}

// nodes reads a count, which sacct shortens to 1K or 1.50K without --noconvert.
func (r *row) nodes() int {
	text := r.text("nnodes", "allocnodes")
	number, inK := strings.CutSuffix(text, "K")
	count, err := strconv.ParseFloat(number, 64)
	if inK {
		count *= 1024
	} else if count != math.Trunc(count) {
		err = strconv.ErrSyntax
	}
	if err != nil || !(count >= 0 && count <= maxNodes) {
		r.fail("nnodes", text, "a number of nodes")
		return 0
	}
	return int(count + 0.5)
}

// instant reads a time as seconds, or 0 for one that has not come.
func (r *row) instant(column string) float64 {
	text := r.text(column)
	if strings.EqualFold(text, "Unknown") || strings.EqualFold(text, "None") {
		return 0
	}
	for _, layout := range []string{"2006-01-02T15:04:05", time.DateTime, time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return float64(t.Unix())
		}
	}
	if seconds, err := strconv.ParseUint(text, 10, 36); err == nil && seconds > 1e8 { // SLURM_TIME_FORMAT=%s
		return float64(seconds)
	}
	r.fail(column, text, "a time such as 2027-01-31T08:00:00")
	return 0
}

// span reads [days-][hours:]minutes:seconds, or a bare number of that unit, as seconds.
func (r *row) span(column string, unit float64) (seconds float64) {
	text := r.text(column)
	lower := strings.ToLower(text)
	if !slices.Contains(r.header, column) || unit > 1 && text == "" || lower == "unlimited" || lower == "invalid" || strings.HasPrefix(lower, "partition") {
		return 0
	}
	parts := strings.Split(strings.Replace(text, "-", ":", 1), ":")
	units := []float64{24 * 3600, 3600, 60, 1}
	if len(parts) == 1 {
		units = []float64{unit}
	}
	for i, part := range parts {
		number, err := strconv.ParseFloat(part, 64)
		if err != nil || !(number >= 0) || len(parts) > len(units) || strings.Contains(text, "-") != (len(parts) == 4) {
			r.fail(column, text, "a time such as 1-02:30:00")
			return 0
		}
		seconds += number * units[len(units)-len(parts)+i]
	}
	return seconds
}
