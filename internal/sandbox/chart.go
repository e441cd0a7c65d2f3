package sandbox

import (
	"context"
	"errors"
	"os"
	"slices"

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
	objects, err := c.chartObjects(roleName)
	if err != nil {
		return err
	}
	if err := c.CreateAccount(ctx, account); err != nil {
		return err
	}
	for _, object := range objects {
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

// CreateFromChart creates the chart's objects of one name. They are rendered for the namespace yunikorn.
func (c *Cluster) CreateFromChart(ctx context.Context, name string) error {
	objects, err := c.chartObjects(name)
	if err != nil {
		return err
	}
	return c.Create(ctx, "yunikorn", objects...)
}

// AdmitTenants creates the chart's roles for those who use kubectl bridle, and their binding.
func (c *Cluster) AdmitTenants(ctx context.Context) error {
	return errors.Join(c.CreateFromChart(ctx, "bridle-tenant"), c.CreateFromChart(ctx, "bridle-usage-reader"))
}

// InstallDefinitions defines Bridle's own kinds as the chart does, and waits until they are served.
func (c *Cluster) InstallDefinitions(ctx context.Context) error {
	objects, err := c.manifestObjects()
	if err != nil {
		return err
	}
	return c.install(ctx, slices.DeleteFunc(objects, func(object Object) bool { return !IsDefinition(object) })...)
}

func (c *Cluster) chartObjects(name string) ([]Object, error) {
	objects, err := c.manifestObjects()
	return slices.DeleteFunc(objects, func(object Object) bool { return object.GetName() != name }), err
}

func (c *Cluster) manifestObjects() ([]Object, error) {
	file := c.NewPath("bridle.yaml")
	if err := os.WriteFile(file, []byte(deploy.Manifest), 0o600); err != nil {
		return nil, err
	}
	return ReadManifest(file)
}
