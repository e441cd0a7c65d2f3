package sandbox

import (
	"context"
	"os"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bridle-scheduler/bridle/deploy"
)

// CreateChartSchedulerAccount creates yunikorn-admin with the rights that Bridle's chart gives it.
func (c *Cluster) CreateChartSchedulerAccount(ctx context.Context, namespace string) (Account, error) {
	account := Account{namespace, "yunikorn-admin"}
	return account, c.createChartAccount(ctx, account, "bridle-scheduler")
}

// createChartAccount creates an account with the rules of the chart's ClusterRole and Role of one name.
func (c *Cluster) createChartAccount(ctx context.Context, account Account, roleName string) error {
	file := c.NewPath("bridle.yaml")
	if err := os.WriteFile(file, []byte(deploy.Manifest), 0o600); err != nil {
		return err
	}
	objects, err := ReadManifest(file)
	if err != nil {
		return err
	}
	if err := c.CreateAccount(ctx, account); err != nil {
		return err
	}
	for _, object := range objects {
		if object.GetName() != roleName {
			continue
		}
		switch role := object.(type) {
		case *rbacv1.ClusterRole:
			err = c.Grant(ctx, account, role.Rules...)
		case *rbacv1.Role:
			err = c.GrantInNamespace(ctx, account, role.Rules...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
