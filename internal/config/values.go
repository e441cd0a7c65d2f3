package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/labels"
)

var errTooManyEvents = fmt.Errorf("must be at most %d, because core allocates it at once", maxCoreEvents)

// A setter parses text into its field, and returns the normal form: the same
// for all spellings of a value, and readable by core. After an error the field
// is undefined.
type setter func(text string) (normal string, err error)

// A rule lists what is wrong with a name, as in apimachinery's validation.
type rule func(name string) []string

func parseBoolean(text string) (bool, error) {
	value, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return false, errors.New("must be true or false")
	}
	return value, nil
}

func boolean(field *bool) setter {
	return func(text string) (_ string, err error) {
		*field, err = parseBoolean(text)
		return strconv.FormatBool(*field), err
	}
}

func integer[T int | int64 | float32](field *T, least, most int64) setter {
	return func(text string) (string, error) {
		// Out of range, ParseInt returns the nearest value that fits.
		value, err := strconv.ParseInt(text, 10, 64)
		switch {
		case errors.Is(err, strconv.ErrSyntax):
			return "", errors.New("must be a whole number")
		case value < least:
			return "", fmt.Errorf("must be at least %d", least)
		case value > most:
			return "", fmt.Errorf("must be at most %d", most)
		}
		*field = T(value)
		return strconv.FormatInt(value, 10), nil
	}
}

// eventCount checks the size of one of core's event buffers. Core ignores
// text that it cannot read, but would panic on a huge number.
func eventCount(text string) (string, error) {
	var count int64
	normal, err := integer(&count, 1, math.MaxInt64)(text)
	if count > maxCoreEvents {
		return "", errTooManyEvents
	}
	return normal, err
}

func duration(field *time.Duration, least time.Duration) setter {
	return func(text string) (_ string, err error) {
		if *field, err = time.ParseDuration(text); err != nil {
			return "", errors.New("must be a duration with a unit, such as 30s or 10m")
		}
		if *field <= 0 && least == time.Nanosecond {
			return "", errors.New("must be above zero")
		}
		if *field < least {
			return "", fmt.Errorf("must be at least %s", least)
		}
		return field.String(), nil
	}
}

func oneOf(choices ...string) setter {
	return func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("must be one of %s", strings.Join(choices, ", "))
		}
		return text, nil
	}
}

func anyCase(set setter) setter {
	return func(text string) (string, error) { return set(strings.ToLower(text)) }
}

func word(field *string, check rule) setter {
	return func(text string) (string, error) {
		if faults := check(text); len(faults) > 0 {
			return "", errors.New(faults[0])
		}
		*field = text
		return text, nil
	}
}

func words(field *[]string, check rule) setter {
	return func(text string) (string, error) {
		var names []string
		seen := map[string]bool{}
		for _, name := range splitList(text) {
			if faults := check(name); len(faults) > 0 {
				return "", errors.New(faults[0])
			}
			if !seen[name] {
				names, seen[name] = append(names, name), true
			}
		}
		if len(names) == 0 {
			return "", errors.New("must list at least one name")
		}
		*field = names
		return strings.Join(names, ","), nil
	}
}

func selector(field *labels.Selector) setter {
	return func(text string) (_ string, err error) {
		if *field, err = labels.Parse(text); err != nil {
			return "", fmt.Errorf("must be a label selector: %.200w", err)
		}
		return (*field).String(), nil
	}
}

func patterns(field *Patterns) setter {
	return func(text string) (string, error) {
		*field = nil
		expressions := splitList(text)
		for _, expression := range expressions {
			re, err := regexp.Compile(expression)
			if err != nil {
				return "", fmt.Errorf("%.200w", err)
			}
			*field = append(*field, re)
		}
		return strings.Join(expressions, ","), nil
	}
}

// replaceBadPatterns ends a list with substitute at the first expression that
// does not compile. What follows may be its pieces: "^(a,b,c)$" is cut into
// three, and "b" alone would match far more than was meant.
func replaceBadPatterns(text, substitute string) string {
	expressions := splitList(text)
	for i, expression := range expressions {
		if _, err := regexp.Compile(expression); err != nil {
			return strings.Join(append(expressions[:i], substitute), ",")
		}
	}
	return text
}

// splitList drops empty items: as a pattern, one would match everything.
func splitList(text string) []string {
	items := strings.Split(text, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

// isClusterID guards core's partition names, which have the form [cluster]name.
func isClusterID(id string) []string {
	if strings.Contains(id, "]") {
		return []string{`must not contain "]"`}
	}
	return nil
}

func isImage(image string) []string {
	if strings.ContainsFunc(image, unicode.IsSpace) {
		return []string{"must be an image reference, without spaces"}
	}
	return nil
}
