package serve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"sfabric/gocore/site/config"
)

const configPath = "/v1/config"

// HandleConfig gives the text of the fabric.toml at path to the machines of a
// configless site. Users get it only if the file is readable by all.
func (s *Server) HandleConfig(path string) {
	Handle(s, configPath, func(_ context.Context, uid uint32, _ *struct{}) (*string, error) {
		if info, err := os.Stat(path); err == nil && info.Mode()&0o004 == 0 && !s.Privileged(uid) {
			return nil, fmt.Errorf("%s on the controller is not readable by all, and this command needs it; ask the administrator", path)
		}
		text, err := config.ReadText(path)
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return &text, err
	})
}

// AskConfig returns the controller's fabric.toml.
func (s Site) AskConfig(ctx context.Context) (*config.Config, error) {
	var text string
	if err := s.Ask(ctx, configPath, struct{}{}, &text); err != nil {
		return nil, err
	}
	return config.ParseFile(text, "the controller's "+config.FileName)
}
