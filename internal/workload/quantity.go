package workload

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The most of any resource that one pod or node counts for. Core's sums stop at
// the end of int64, and are wrong for good once something is taken off again.
// These keep them exact for 262,143 pods and 32,767 nodes of any size, which is
// more than Kubernetes supports. Whether a pod fits a node is decided by the
// framework's plugins, from the real quantities.
const (
	MaxPodAmount  = 1 << 45 // 32Ti
	MaxNodeAmount = 1 << 48 // 256Ti
)

const (
	// maxAmount is far enough below the end of int64 that a float comparison decides it.
	maxAmount = 9.2e18
	// The parser's time grows with the digits and with the exponent: "1e-999999999" takes hours.
	maxQuantityLength = 64
	maxExponent       = 99
)

// convert gives a Kubernetes quantity core's name and unit, rounding up.
func convert(name v1.ResourceName, quantity resource.Quantity) (string, int64) {
	coreName, scale := string(name), resource.Scale(0)
	if name == v1.ResourceCPU {
		coreName, scale = ResourceCPU, resource.Milli
	}
	switch {
	case quantity.Sign() <= 0:
		return coreName, 0
	case quantity.AsApproximateFloat64()*math.Pow10(-int(scale)) > maxAmount:
		return coreName, math.MaxInt64
	default:
		return coreName, quantity.ScaledValue(scale)
	}
}

// FromList converts each quantity of a list. It keeps zeros, which in a limit mean "none".
func FromList(list v1.ResourceList) Resources {
	result := make(Resources, len(list)+1)
	for name, quantity := range list {
		coreName, amount := convert(name, quantity)
		result[coreName] = amount
	}
	return result
}

// List returns the amounts in the names and units of Kubernetes. It keeps zeros.
func (r Resources) List() v1.ResourceList {
	list := make(v1.ResourceList, len(r))
	for name, amount := range r {
		switch {
		case name == ResourceCPU:
			list[v1.ResourceCPU] = *resource.NewMilliQuantity(amount, resource.DecimalSI)
		case !IsDevice(name) && amount%1024 == 0 && (amount%1000 != 0 || amount%(1<<20) == 0):
			list[v1.ResourceName(name)] = *resource.NewQuantity(amount, resource.BinarySI)
		default:
			list[v1.ResourceName(name)] = *resource.NewQuantity(amount, resource.DecimalSI)
		}
	}
	return list
}

// InKubernetes gives an amount, or a multiple of one, the name and the unit of Kubernetes.
func InKubernetes(name string, amount float64) (string, float64) {
	if name == ResourceCPU {
		return string(v1.ResourceCPU), amount / 1000
	}
	return name, amount
}

// parseList reads the size of one pod from an annotation.
func parseList[Text ~string](texts map[string]Text) (v1.ResourceList, error) {
	return parseListUpTo(texts, MaxPodAmount)
}

// parseLimit reads a quota or a guarantee from an annotation.
func parseLimit[Text ~string](texts map[string]Text) (Resources, error) {
	list, err := parseListUpTo(texts, maxAmount)
	return FromList(list), err
}

// parseListUpTo reads quantities that no API server has checked.
func parseListUpTo[Text ~string](texts map[string]Text, most int64) (v1.ResourceList, error) {
	_, hasCPU := texts[string(v1.ResourceCPU)]
	if _, hasVcore := texts[ResourceCPU]; hasCPU && hasVcore {
		return nil, errors.New("cpu and vcore are the same resource; give one of them")
	}
	list := make(v1.ResourceList, len(texts))
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if !isResourceName(name) {
			return nil, fmt.Errorf("%s is not a resource name", quote(name))
		}
		text := string(texts[name])
		quantity, err := parseQuantity(v1.ResourceName(name), text, most)
		if err != nil {
			return nil, fmt.Errorf("%s of %s %w", quote(text), quote(name), err)
		}
		list[v1.ResourceName(name)] = quantity
	}
	return list, nil
}

func isResourceName(name string) bool {
	if class, ok := deviceClass(name); ok {
		return len(validation.IsDNS1123Subdomain(class)) == 0
	}
	return len(validation.IsQualifiedName(name)) == 0
}

func parseQuantity(name v1.ResourceName, text string, most int64) (resource.Quantity, error) {
	text = strings.TrimSpace(text)
	if len(text) > maxQuantityLength || hasHugeExponent(text) {
		return resource.Quantity{}, errors.New("is out of range")
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return resource.Quantity{}, errors.New("is not a quantity")
	}
	if quantity.Sign() < 0 {
		return resource.Quantity{}, errors.New("is negative")
	}
	if _, amount := convert(name, quantity); amount > most {
		return resource.Quantity{}, errors.New("is out of range")
	}
	return quantity, nil
}

func hasHugeExponent(text string) bool {
	at := strings.LastIndexAny(text, "eE")
	if at < 0 {
		return false
	}
	exponent, err := strconv.ParseInt(text[at+1:], 10, 64)
	return err == nil && (exponent > maxExponent || exponent < -maxExponent)
}

// IsSlowToParse reports whether a text is a number whose exponent no real amount has.
func IsSlowToParse(text string) bool {
	text = strings.TrimSpace(text)
	return hasHugeExponent(text) && strings.Trim(text[:strings.LastIndexAny(text, "eE")], "+-.0123456789") == ""
}
