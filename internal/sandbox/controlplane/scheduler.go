package controlplane

import (
	"context"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/profile"
)

// startDefaultScheduler runs kube-scheduler's default profile under its usual user.
func startDefaultScheduler(ctx context.Context, admin *rest.Config) error {
	config := rest.CopyConfig(admin)
	config.Impersonate.UserName = user.KubeScheduler
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	factory := scheduler.NewInformerFactory(client, 0, nil)
	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: client.EventsV1()})
	s, err := scheduler.New(ctx, client, factory, nil, profile.NewRecorderFactory(broadcaster))
	if err != nil {
		return err
	}
	factory.Start(ctx.Done())
	if err := s.WaitForHandlersSync(ctx); err != nil {
		return err
	}
	go s.Run(ctx)
	return broadcaster.StartRecordingToSinkWithContext(ctx)
}
