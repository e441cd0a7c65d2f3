package admission

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// labelInstallation on a namespace says whose its pods are, unless they name an installation's scheduler.
	labelInstallation = "bridle.dev/installation"
	// The default installation's scheduler has Apache's name, and any other's has the prefix.
	defaultScheduler, schedulerPrefix = "yunikorn", "bridle-"

	// schedulerOfObject is CEL for the scheduler that a pod or a workload's template names.
	schedulerOfObject = `(request.kind.kind == 'Pod' ? object.?spec : ` +
		`request.kind.kind == 'CronJob' ? object.?spec.?jobTemplate.?spec.?template.?spec : ` +
		`object.?spec.?template.?spec).?schedulerName.orValue('')`
)

// installation is the name of one of the Bridles that share a cluster. It is a flag value, and empty for the default one.
//
// The API server itself picks the installation to ask about a pod, so none needs to know of the others, and one
// that is down delays nobody else's pods. The chart's identity policy goes by the same rule.
type installation string

// Set accepts a name that fits a label and the end of an object's name.
func (i *installation) Set(name string) error {
	if problems := validation.IsDNS1123Label(name); name != "" && len(problems) > 0 {
		return errors.New(problems[0])
	}
	*i = installation(name)
	return nil
}

func (i *installation) String() string { return string(*i) }

// Type names the value in a flag's help.
func (*installation) Type() string { return "NAME" }

// objectName returns this installation's name for a cluster-wide object.
func (i *installation) objectName(base string) string {
	if *i == "" {
		return base
	}
	return base + "-" + i.String()
}

// schedulers returns the names by which a pod in any namespace asks for this installation.
func (i *installation) schedulers(configured []string) []string {
	own := defaultScheduler
	if *i != "" {
		own = schedulerPrefix + i.String()
	}
	if slices.Contains(configured, own) {
		return configured
	}
	return append(slices.Clip(configured), own)
}

// narrow turns a webhook for all pods into two for this installation's. In its own namespaces those are all that
// name no other installation's scheduler, and elsewhere only those that name its own.
func (i *installation) narrow(all registrationv1.MutatingWebhook, configured []string) []registrationv1.MutatingWebhook {
	own := metav1.LabelSelectorRequirement{Key: labelInstallation, Operator: metav1.LabelSelectorOpDoesNotExist}
	others := metav1.LabelSelectorRequirement{Key: labelInstallation, Operator: metav1.LabelSelectorOpExists}
	if *i != "" {
		own.Operator, own.Values = metav1.LabelSelectorOpIn, []string{i.String()}
		others.Operator, others.Values = metav1.LabelSelectorOpNotIn, own.Values
	}
	names, _ := json.Marshal(i.schedulers(configured)) // Strings always encode.
	namesOurs := fmt.Sprintf("name in %s", names)
	namesNone := fmt.Sprintf("name != %q && !name.startsWith(%q)", defaultScheduler, schedulerPrefix)

	where := func(suffix string, namespaces metav1.LabelSelectorRequirement, condition string) registrationv1.MutatingWebhook {
		webhook := *all.DeepCopy()
		webhook.Name += suffix
		webhook.NamespaceSelector.MatchExpressions = append(webhook.NamespaceSelector.MatchExpressions, namespaces)
		webhook.MatchConditions = []registrationv1.MatchCondition{
			{Name: "installation", Expression: fmt.Sprintf("[%s].all(name, %s)", schedulerOfObject, condition)},
		}
		return webhook
	}
	return []registrationv1.MutatingWebhook{where("", own, namesOurs+" || "+namesNone), where("-by-scheduler", others, namesOurs)}
}
