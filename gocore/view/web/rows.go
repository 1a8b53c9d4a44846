package web

import (
	"net/http"
	"slices"
	"strings"
)

// maxRows is the length of a table on the page; its filter finds the others.
const maxRows = 200

// rows is the start of a table, and the length of the whole.
type rows[Row any] struct {
	Rows  []Row `json:"rows"`
	Total int   `json:"total"`
}

func firstRows[Row any](all []Row, most int) rows[Row] {
	return rows[Row]{append([]Row{}, all[:min(len(all), most)]...), len(all)}
}

// wanted reports whether any text holds the request's filter.
func wanted(r *http.Request, texts ...string) bool {
	filter := strings.ToLower(strings.TrimSpace(r.FormValue("filter")))
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), filter) })
}
