package synthetic

import (
	"bufio"
	"fmt"
	"io"

	"sfabric/topology"
)

// Routed gives a fabric forwarding tables like those of OpenSM's ftree, in which
// the destination decides the spine. Its trees then have Routes.
func Routed(f *topology.Fabric) *topology.Fabric {
	f.Tables = f.ModelTables()
	return f
}

// WriteTables prints a routed fabric's routes to its adapters as dump_fts would.
func WriteTables(w io.Writer, f *topology.Fabric) error {
	out, tracer := bufio.NewWriter(w), f.Tracer()
	printf := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format, args...) } // Flush returns the error
	for i, d := range f.Devices {
		if d.Kind != topology.Switch {
			break
		}
		printf("Unicast lids [0x0-%#x] of switch Lid %d guid %v (%s):\n", len(f.Cables), tracer.LID(d.GUID), d.GUID, d.Description)
		routes := 0
		for _, c := range f.Cables {
			if f.Devices[c.B.Device].Kind != topology.Adapter {
				continue
			}
			if path, err := tracer.Path(topology.End{GUID: d.GUID, Device: int32(i)}, c.B); err == nil {
				printf("0x%04x %03d : (Channel Adapter portguid %v: '%s')\n", tracer.LID(c.B.GUID), path[0].A.Port, c.B.GUID, f.Devices[c.B.Device].Description)
				routes++
			}
		}
		printf("%d valid lids dumped \n", routes)
	}
	return out.Flush()
}
