package collector

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"sfabric/gocore/node/score"
)

// CalibrationPath is where sfabric serve takes a Calibration.
const CalibrationPath = "/v1/calibration"

const (
	calibrationFile    = "sfabric-calibration.json"
	calibrationVersion = 1
)

// Calibration adds benchmark results, by node, to those that are stored.
type Calibration struct {
	// Reset drops the stored results first.
	Reset    bool                         `json:"reset,omitzero"`
	Measured map[string]score.Measurement `json:"measured"`
}

type storedCalibration struct {
	Version  int                          `json:"sfabric_calibration"`
	Measured map[string]score.Measurement `json:"measured"`
}

func (c *Collector) calibrate(update *Calibration) error {
	c.storing.Lock()
	defer c.storing.Unlock()
	measured := map[string]score.Measurement{}
	if !update.Reset {
		maps.Copy(measured, c.measured)
	}
	maps.Copy(measured, update.Measured)
	text, err := json.MarshalIndent(storedCalibration{calibrationVersion, measured}, "", "  ")
	if err == nil {
		err = c.store(calibrationFile, text)
	}
	if err == nil {
		c.setMeasured(measured)
	}
	return err
}

// readCalibration also picks up what the other controller's collector has stored.
func (c *Collector) readCalibration() error {
	c.storing.Lock()
	defer c.storing.Unlock()
	path := filepath.Join(c.stateDir, calibrationFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		c.setMeasured(nil)
		return nil
	} else if err != nil {
		return err
	}
	var stored storedCalibration
	if err := json.Unmarshal(text, &stored); err != nil || stored.Version != calibrationVersion {
		return fmt.Errorf("%s is not a calibration of version %d; remove it and run sfabric calibrate", path, calibrationVersion)
	}
	c.setMeasured(stored.Measured)
	return nil
}

func (c *Collector) setMeasured(measured map[string]score.Measurement) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !maps.Equal(measured, c.measured) {
		c.measured, c.ratings = measured, nil
	}
}
