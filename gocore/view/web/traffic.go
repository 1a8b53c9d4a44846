package web

import (
	"net/http"

	"sfabric/gocore/view/report"
)

// trafficRows is the length of each table of learned traffic.
const trafficRows = 20

func listTraffic(r *http.Request, site Site) (any, error) {
	return report.AskTraffic(r.Context(), site.history(), report.Query{Limit: trafficRows})
}
