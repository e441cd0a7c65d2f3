package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

// Output formats. The empty one is text for people, and wide is the same with more in it.
const (
	formatJSON = "json"
	formatYAML = "yaml"
	formatWide = "wide"
)

// output is the flag -o.
type output struct {
	format  string
	allowed []string
}

// addOutputFlag gives a command the flag -o, for json, yaml, wide and any further formats.
func addOutputFlag(command *cobra.Command, further ...string) *output {
	o := &output{allowed: append([]string{formatJSON, formatYAML, formatWide}, further...)}
	command.Flags().VarP(o, "output", "o", "Output format. One of: "+strings.Join(o.allowed, ", "))
	cobra.CheckErr(command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(o.allowed, cobra.ShellCompDirectiveNoFileComp)))
	return o
}

func (o *output) String() string { return o.format }

// Type implements pflag.Value.
func (o *output) Type() string { return "string" }

// Set implements pflag.Value.
func (o *output) Set(format string) error {
	if !slices.Contains(o.allowed, format) {
		return fmt.Errorf("the formats are %s", strings.Join(o.allowed, ", "))
	}
	o.format = format
	return nil
}

func (o *output) wide() bool { return o.format == formatWide }

// show writes a value as JSON or YAML. For any other format it calls text.
func show[T any](w io.Writer, o *output, value T, text func() error) error {
	switch o.format {
	case formatJSON:
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "    ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case formatYAML:
		document, err := yaml.Marshal(value)
		if err == nil {
			_, err = w.Write(document)
		}
		return err
	default:
		return text()
	}
}

// writeTable aligns rows as kubectl does. The first is the heading.
func writeTable(w io.Writer, rows [][]string) error {
	table := printers.GetNewTabWriter(w)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = strings.ReplaceAll(printable(cell), "\n", " ")
		}
		if _, err := fmt.Fprintln(table, strings.Join(cells, "\t")); err != nil {
			return err
		}
	}
	return table.Flush()
}

// printable keeps what users have written from steering a terminal. Line breaks stay.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t':
			return ' '
		case r != '\n' && !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		default:
			return r
		}
	}, text)
}
