package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	v1 "k8s.io/api/core/v1"
)

// addNamespaceTags adds the settings that core gives to a queue made for the namespace.
func addNamespaceTags(tags map[string]string, ns *v1.Namespace, w *warnings) {
	read := func(tag, key string, translate func(text string) (string, error)) {
		text := ns.Annotations[key]
		if text == "" {
			return
		}
		if value, err := translate(text); err != nil {
			w.addf("Annotation %s of namespace %s is ignored: %v", key, quote(ns.Name), err)
		} else if value != "" {
			tags[tag] = value
		}
	}
	read(sicommon.AppTagNamespaceResourceQuota, annotationQuota, resourcesTagFromJSON)
	read(sicommon.AppTagNamespaceResourceGuaranteed, annotationGuaranteed, resourcesTagFromJSON)
	read(sicommon.AppTagNamespaceResourceMaxApps, annotationMaxApps, maxAppsTag)
	if ns.Annotations[annotationQuota] == "" {
		addOldQuotaTag(tags, ns, w)
	}
	if parent := ns.Annotations[annotationParentQueue]; parent != "" {
		tags[tagParentQueue] = parent
	}
}

// addOldQuotaTag reads the deprecated annotations that hold one quantity each.
func addOldQuotaTag(tags map[string]string, ns *v1.Namespace, w *warnings) {
	texts := map[string]string{}
	if text := ns.Annotations[annotationOldMaxCPU]; text != "" {
		texts[string(v1.ResourceCPU)] = text
	}
	if text := ns.Annotations[annotationOldMaxMemory]; text != "" {
		texts[string(v1.ResourceMemory)] = text
	}
	if value, err := resourcesTag(texts); err != nil {
		w.addf("Annotations %s and %s of namespace %s are ignored: %v",
			annotationOldMaxCPU, annotationOldMaxMemory, quote(ns.Name), err)
	} else if value != "" {
		tags[sicommon.AppTagNamespaceResourceQuota] = value
	}
}

func resourcesTagFromJSON(text string) (string, error) {
	var texts map[string]string
	if err := json.Unmarshal([]byte(text), &texts); err != nil {
		return "", fmt.Errorf("it is not a JSON object of strings: %s", explainJSON(err))
	}
	return resourcesTag(texts)
}

// resourcesTag encodes quantities as the JSON form of core's resource message.
func resourcesTag(texts map[string]string) (string, error) {
	if len(texts) == 0 {
		return "", nil
	}
	list, err := parseList(texts)
	if err != nil {
		return "", err
	}
	amounts := convertList(list)
	if amounts.IsZero() {
		return "", errors.New("all quantities are zero, which core reads as not set")
	}
	type quantity struct {
		Value int64 `json:"value"`
	}
	quantities := make(map[string]quantity, len(amounts))
	for name, amount := range amounts {
		quantities[name] = quantity{amount}
	}
	encoded, err := json.Marshal(map[string]map[string]quantity{"resources": quantities})
	return string(encoded), err
}

func maxAppsTag(text string) (string, error) {
	count, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || count < 0 {
		return "", fmt.Errorf("%s is not a count of applications", quote(text))
	}
	return strconv.FormatInt(count, 10), nil
}
