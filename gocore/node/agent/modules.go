package agent

import (
	"cmp"
	"encoding/binary"
	"os"
	"path"
	"strings"

	"sfabric/gocore/node/telemetry"
)

// Offsets in an SMBIOS Memory Device structure (DMTF DSP0134, type 17).
const (
	smbiosLength          = 0x01
	smbiosSize            = 0x0c
	smbiosType            = 0x12
	smbiosSpeed           = 0x15
	smbiosConfiguredSpeed = 0x20
)

var memoryTypes = map[byte]string{
	0x18: "DDR3", 0x1a: "DDR4", 0x1e: "LPDDR4", 0x20: "HBM", 0x21: "HBM2", 0x22: "DDR5", 0x23: "LPDDR5", 0x24: "HBM3",
}

// memoryModules reads the firmware's tables, which takes root. ghw knows no
// modules on Linux.
func (m Machine) memoryModules() (memory telemetry.Memory) {
	for _, entry := range m.glob("sys/firmware/dmi/entries/17-*/raw") {
		raw, _ := os.ReadFile(m.path(entry))
		word := func(offset int) uint32 {
			if len(raw) < offset+2 || int(raw[smbiosLength]) < offset+2 {
				return 0
			}
			return uint32(binary.LittleEndian.Uint16(raw[offset:]))
		}
		kind := memoryTypes[byte(word(smbiosType))]
		if kind == "" || word(smbiosSize) == 0 {
			continue // an empty slot, or a virtual machine's plain "RAM"
		}
		memory.Type = kind
		memory.Channels++
		if speed := cmp.Or(word(smbiosConfiguredSpeed), word(smbiosSpeed)); speed != 0xffff {
			memory.MegaTransfers = speed
		}
	}
	// Two modules may share a channel, which only the memory controller's driver tells.
	if channels := m.edacChannels(); channels > 0 {
		memory.Channels = min(memory.Channels, channels)
	}
	return memory
}

func (m Machine) edacChannels() uint32 {
	channels := map[string]bool{}
	for _, file := range m.glob("sys/devices/system/edac/mc/mc*/*/dimm_location") {
		// "channel 2 slot 0" or "csrow 1 channel 2"
		if _, after, ok := strings.Cut(m.text(file), "channel "); ok {
			channel, _, _ := strings.Cut(after, " ")
			channels[path.Join(file, "../..", channel)] = true
		}
	}
	return uint32(len(channels))
}
