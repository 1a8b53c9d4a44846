// Command manual writes the programs' man pages and shell completions, laid out
// as under /usr/share.
//
// Usage: manual DIR VERSION
package main

import (
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"sfabric/gocore/cli"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: manual DIR VERSION")
	}
	for _, program := range []*cobra.Command{cli.Sfabric(), cli.TopoRebuild()} {
		if err := write(program, os.Args[1], os.Args[2]); err != nil {
			log.Fatal(err)
		}
	}
}

func write(program *cobra.Command, share, version string) error {
	// A program gets its common flags when it runs.
	program.SetArgs([]string{"--version"})
	program.SetOut(io.Discard)
	cli.Run(program)
	program.DisableAutoGenTag = true

	var errs []error
	dir := func(name string) string {
		errs = append(errs, os.MkdirAll(filepath.Join(share, name), 0o755))
		return filepath.Join(share, name) + "/"
	}
	name := program.Name()
	err := errors.Join(
		doc.GenManTree(program, &doc.GenManHeader{Source: "sfabric " + version, Manual: "sfabric"}, dir("man/man1")),
		program.GenBashCompletionFileV2(dir("bash-completion/completions")+name, true),
		program.GenZshCompletionFile(dir("zsh/site-functions")+"_"+name),
		program.GenFishCompletionFile(dir("fish/vendor_completions.d")+name+".fish", true),
	)
	return errors.Join(append(errs, err)...)
}
