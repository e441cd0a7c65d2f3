package cli

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/api"
)

// usageReport adds stored totals up as a query asks.
type usageReport struct {
	query usageQuery
	hours map[usageKey]hours
}

// usageKey has only the fields that the query groups by.
type usageKey struct {
	Day   string `json:"day,omitempty"`
	Queue string `json:"queue,omitempty"`
	User  string `json:"user,omitempty"`
}

// hours are amounts times hours, by resource. What Kubernetes counts in bytes is in GiB.
type hours map[string]float64

type usageRow struct {
	usageKey
	Hours hours `json:"hours"`
}

// usageList is the form for JSON and YAML.
type usageList struct {
	Since string     `json:"since"`
	Until string     `json:"until"`
	Usage []usageRow `json:"usage"`
}

func newUsageReport(query usageQuery) *usageReport {
	return &usageReport{query: query, hours: map[usageKey]hours{}}
}

func (r *usageReport) add(part *api.Usage) {
	for _, total := range part.Totals {
		if !contains(r.query.queue, total.Queue) {
			continue
		}
		var key usageKey
		if levels := strings.Split(total.Queue, "."); r.query.depth > 0 && uint(len(levels)-1) > r.query.depth {
			total.Queue = strings.Join(levels[:r.query.depth+1], ".")
		}
		for _, group := range r.query.by {
			*key.field(group) = *(&usageKey{part.Day, total.Queue, total.User}).field(group)
		}
		if r.hours[key] == nil {
			r.hours[key] = hours{}
		}
		for name, seconds := range total.Seconds {
			if isBytes(name) {
				seconds /= 1 << 30
			}
			r.hours[key][name] += seconds / time.Hour.Seconds()
		}
	}
}

func (k *usageKey) field(group string) *string {
	switch group {
	case byDay:
		return &k.Day
	case byUser:
		return &k.User
	default:
		return &k.Queue
	}
}

func isBytes(resource string) bool {
	return resource == string(v1.ResourceMemory) || resource == string(v1.ResourceEphemeralStorage) || strings.HasPrefix(resource, v1.ResourceHugePagesPrefix)
}

func (r *usageReport) rows() []usageRow {
	rows := []usageRow{}
	for key, total := range r.hours {
		rows = append(rows, usageRow{key, total})
	}
	slices.SortFunc(rows, func(a, b usageRow) (order int) {
		for _, group := range r.query.by {
			order = cmp.Or(order, comparePaths(*a.field(group), *b.field(group)))
		}
		return order
	})
	return rows
}

// resources returns the columns: devices, CPU and memory or, if all is set, everything that was used.
func (r *usageReport) resources(all bool) []string {
	names := sets.New(string(v1.ResourceCPU), string(v1.ResourceMemory))
	for _, total := range r.hours {
		names.Insert(slices.DeleteFunc(slices.Collect(maps.Keys(total)), func(name string) bool { return !all && !api.IsMain(name) })...)
	}
	return slices.SortedFunc(maps.Keys(names), api.CompareResources)
}

func (r *usageReport) write(w io.Writer, o *output) error {
	list := usageList{r.query.first.Format(time.DateOnly), r.query.last.Format(time.DateOnly), r.rows()}
	if o.format == formatCSV {
		return r.writeCSV(w, list.Usage)
	}
	return show(w, o, list, func() error {
		if len(list.Usage) == 0 {
			_, err := fmt.Fprintf(w, "No usage is stored from %s to %s (UTC).\n", list.Since, list.Until)
			return err
		}
		total := usageRow{Hours: hours{}}
		*total.field(r.query.by[0]) = "TOTAL"
		for _, row := range list.Usage {
			for name, amount := range row.Hours {
				total.Hours[name] += amount
			}
		}
		table := r.table(append(list.Usage, total), r.resources(o.wide()), 2)
		for i, heading := range table[0] {
			table[0][i] = strings.ToUpper(heading)
		}
		if err := writeTable(w, table); err != nil {
			return err
		}
		_, err := fmt.Fprintf(w, "\nFrom %s to %s (UTC).\n", list.Since, list.Until)
		return err
	})
}

func (r *usageReport) table(rows []usageRow, resources []string, decimals int) [][]string {
	table := [][]string{slices.Clone(r.query.by)}
	for _, name := range resources {
		unit := " hours"
		if isBytes(name) {
			unit = " GiB hours"
		}
		table[0] = append(table[0], api.ShortName(name)+unit)
	}
	for _, row := range rows {
		var cells []string
		for _, group := range r.query.by {
			cells = append(cells, *row.field(group))
		}
		for _, name := range resources {
			cells = append(cells, strconv.FormatFloat(row.Hours[name], 'f', decimals, 64))
		}
		table = append(table, cells)
	}
	return table
}

// writeCSV has no row of totals, which a sum over a column would count again.
func (r *usageReport) writeCSV(w io.Writer, rows []usageRow) error {
	table := r.table(rows, r.resources(false), 6)
	for _, row := range table {
		for i, cell := range row {
			row[i] = inert(cell)
		}
	}
	return csv.NewWriter(w).WriteAll(table)
}

// inert keeps a spreadsheet from taking text for a formula, also one that splits rows at semicolons.
func inert(cell string) string {
	parts := strings.Split(strings.ReplaceAll(printable(cell), "\n", " "), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
