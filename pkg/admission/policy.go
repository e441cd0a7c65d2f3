package admission

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/bridle-scheduler/bridle/internal/config"
)

// The chart's policy reads these annotations of its own binding. Each holds a list,
// separated by commas: of regular expressions for who is trusted, and of names for the schedulers.
const (
	annotationTrustedUsers  = "bridle/trusted-users"
	annotationTrustedGroups = "bridle/trusted-groups"
	annotationSchedulers    = "bridle/schedulers"
)

// policyRefresh is how long a binding that was made anew can lack the annotations.
const policyRefresh = time.Minute

// keepPolicyInformed notes on the binding who may name any user, so that the API
// server goes by the same rules as the webhook, also while the webhook is down.
func keepPolicyInformed(ctx context.Context, client kubernetes.Interface, opts options, cluster *cluster, log *zap.Logger) {
	for {
		wait := policyRefresh
		if err := informPolicy(ctx, client, opts, cluster.Config()); err != nil && ctx.Err() == nil {
			wait = retryAfter
			log.Error("Cannot tell the admission policy who is trusted", zap.String("binding", opts.policyBinding), zap.Duration("retryAfter", wait), zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return
		case <-cluster.reloaded:
		case <-time.After(wait):
		}
	}
}

func informPolicy(ctx context.Context, client kubernetes.Interface, opts options, cfg *config.Config) error {
	rules := &cfg.Admission
	users := commaSeparated(rules.ExternalUsers)
	switch {
	case rules.BypassAuth:
		users = ".*"
	case rules.TrustControllers:
		users = commaSeparated(slices.Concat(rules.SystemUsers, rules.ExternalUsers))
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
		annotationTrustedUsers: users, annotationTrustedGroups: commaSeparated(rules.ExternalGroups),
		annotationSchedulers: strings.Join(opts.installation.schedulers(cfg.SchedulerNames), ","),
	}}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	_, err = client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Patch(ctx, opts.policyBinding, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func commaSeparated(patterns config.Patterns) string {
	expressions := make([]string, len(patterns))
	for i, pattern := range patterns {
		expressions[i] = pattern.String()
	}
	return strings.Join(expressions, ",")
}
