package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/config/forcore"
)

// addNamespaceTags adds the settings that core gives to a queue made for the
// namespace. The error is for a limit that cannot be read. A guarantee that
// cannot be read gets only a warning, because nobody gains by its absence.
func addNamespaceTags(tags map[string]string, ns *v1.Namespace, w *warnings) error {
	read := func(tag, key string, translate func(text string) (string, error)) error {
		text := strings.TrimSpace(ns.Annotations[key])
		if text == "" {
			return nil
		}
		value, err := translate(text)
		if err != nil {
			return fmt.Errorf("%s of namespace %s cannot be read: %w", key, quote(ns.Name), err)
		}
		if value != "" {
			tags[tag] = value
		}
		return nil
	}
	if parent := ns.Annotations[annotationParentQueue]; parent != "" {
		tags[tagParentQueue] = parent
	}
	if err := read(sicommon.AppTagNamespaceResourceGuaranteed, annotationGuaranteed, fromJSON(guaranteeTag)); err != nil {
		w.addf("Annotation %v", err)
	}
	quotaErr := read(sicommon.AppTagNamespaceResourceQuota, annotationQuota, fromJSON(quotaTag))
	if strings.TrimSpace(ns.Annotations[annotationQuota]) == "" {
		quotaErr = addOldQuotaTag(tags, ns)
	}
	err := cmp.Or(quotaErr, read(sicommon.AppTagNamespaceResourceMaxApps, annotationMaxApps, maxAppsTag))
	if err == nil {
		return nil
	}
	w.addf("Annotation %v", err)
	return errors.New(Cut("annotation "+err.Error(), maxMessage))
}

// addOldQuotaTag reads the deprecated annotations that hold one quantity each.
func addOldQuotaTag(tags map[string]string, ns *v1.Namespace) error {
	quota := Resources{}
	for _, old := range [...][2]string{{annotationOldMaxCPU, string(v1.ResourceCPU)}, {annotationOldMaxMemory, string(v1.ResourceMemory)}} {
		key, name := old[0], old[1]
		if strings.TrimSpace(ns.Annotations[key]) == "" {
			continue
		}
		amount, err := parseLimit(map[string]string{name: ns.Annotations[key]})
		if err != nil {
			return fmt.Errorf("%s of namespace %s cannot be read: %w", key, quote(ns.Name), err)
		}
		maps.Copy(quota, amount)
	}
	if len(quota) > 0 {
		tags[sicommon.AppTagNamespaceResourceQuota] = quotaTag(quota)
	}
	return nil
}

// fromJSON returns a function that makes a tag of a JSON object of quantities.
func fromJSON(tag func(Resources) string) func(text string) (string, error) {
	return func(text string) (string, error) {
		var texts map[string]quantityText
		if err := json.Unmarshal([]byte(text), &texts); err != nil {
			return "", fmt.Errorf("it is not a JSON object of quantities: %s", explainJSON(err))
		}
		amounts, err := parseLimit(texts)
		if err != nil || len(amounts) == 0 {
			return "", err
		}
		return tag(amounts), nil
	}
}

func guaranteeTag(amounts Resources) string {
	if amounts.IsZero() {
		return ""
	}
	return resourcesTag(amounts)
}

func quotaTag(amounts Resources) string {
	if amounts.IsZero() {
		amounts = maps.Clone(amounts)
		if forcore.Closes(maps.Keys(amounts)) {
			amounts[ResourcePods] = 0
		}
		amounts[forcore.ZeroMarker] = 1
	}
	return resourcesTag(amounts)
}

// resourcesTag encodes amounts as the JSON form of core's resource message.
func resourcesTag(amounts Resources) string {
	type quantity struct {
		Value int64 `json:"value"`
	}
	quantities := make(map[string]quantity, len(amounts))
	for name, amount := range amounts {
		quantities[name] = quantity{amount}
	}
	encoded, _ := json.Marshal(map[string]map[string]quantity{"resources": quantities}) // Strings and numbers always encode.
	return string(encoded)
}

func maxAppsTag(text string) (string, error) {
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < 0 {
		return "", fmt.Errorf("%s is not a count of applications", quote(text))
	}
	return strconv.FormatInt(count, 10), nil
}

// CheckNamespace returns why no new pod of a namespace may be placed, if there is a reason:
// a limit that cannot be read, without which the pods would run unlimited.
func CheckNamespace(ns *v1.Namespace) error {
	if len(ns.Annotations) == 0 {
		return nil
	}
	return addNamespaceTags(map[string]string{}, ns, new(warnings))
}
