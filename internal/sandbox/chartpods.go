package sandbox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/bridle-scheduler/bridle/deploy"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/sandbox/process"
)

const (
	// The values of the label "component" are also the names of the programs.
	schedulerComponent, admissionComponent = "yunikorn-scheduler", "yunikorn-admission-controller"
	// restartPause stands in for a kubelet's back-off.
	restartPause = 5 * time.Second
)

// ChartPodOptions says what stands in for the chart's images.
type ChartPodOptions struct {
	// Programs is the directory of the programs.
	Programs string
	// Releases has other directories, for the images whose tags end in a version.
	Releases map[string]string
	// Report hears when a pod's program is ready, and when it has failed. It is called one at a time.
	Report func(pod *v1.Pod, news string)
}

// chartPods runs the first container of each of the chart's pods as a process.
type chartPods struct {
	ChartPodOptions
	cluster *Cluster
	running sync.WaitGroup

	mu   sync.Mutex
	pods map[types.UID]*chartPod
}

type chartPod struct {
	*v1.Pod
	// terminate has its program stop in order.
	terminate context.CancelFunc
	// ready is its program, while that serves and is not about to stop.
	ready *process.Process
}

// RunChartPods runs the programs of Bridle's pods, with their arguments and service accounts, so that an installed
// chart works. Such a pod is ready when its program is, and goes when that has stopped. The result kills them all.
func (c *Cluster) RunChartPods(ctx context.Context, opts ChartPodOptions) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	r := &chartPods{ChartPodOptions: opts, cluster: c, pods: map[types.UID]*chartPod{}}
	c.Kubelets.SetReadinessProbe(r.isReady)
	informer := coreinformers.NewFilteredPodInformer(c.Client, metav1.NamespaceAll, 0, cache.Indexers{}, func(list *metav1.ListOptions) {
		list.LabelSelector = "app.kubernetes.io/name=bridle,component in (" + schedulerComponent + "," + admissionComponent + ")"
	})
	_, err = informer.AddEventHandler(kube.Follow(
		func(pod *v1.Pod) { r.observe(ctx, pod, pod.DeletionTimestamp != nil) },
		func(pod *v1.Pod) { r.observe(ctx, pod, true) }))
	r.running.Go(func() { informer.RunWithContext(ctx) })
	return func() {
		cancel()
		r.running.Wait()
	}, err
}

func (r *chartPods) observe(ctx context.Context, object *v1.Pod, deleted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch pod := r.pods[object.UID]; {
	case pod != nil && deleted:
		pod.terminate()
	case pod == nil && !deleted && object.Spec.NodeName != "":
		alive, terminate := context.WithCancel(ctx)
		pod = &chartPod{Pod: object, terminate: terminate}
		r.pods[object.UID] = pod
		r.running.Go(func() { r.supervise(ctx, alive, pod) })
	}
}

func (r *chartPods) isReady(object *v1.Pod) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if pod := r.pods[object.UID]; pod != nil {
		return pod.ready != nil
	}
	// The kubelet may see a pod before observe does.
	return object.Labels["app.kubernetes.io/name"] != "bridle" || !slices.Contains([]string{schedulerComponent, admissionComponent}, object.Labels["component"])
}

func (r *chartPods) supervise(ctx, alive context.Context, pod *chartPod) {
	wait.UntilWithContext(alive, func(alive context.Context) {
		if err := r.runOnce(ctx, alive, pod); err != nil && ctx.Err() == nil {
			r.setReady(pod, nil, "has failed: "+err.Error())
		}
	}, restartPause)
	// The simulated kubelet would wait for the whole grace period.
	_ = r.cluster.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.pods, pod.UID)
}

// runOnce returns when the program has ended. It is asked to when alive ends, and killed when ctx does.
func (r *chartPods) runOnce(ctx, alive context.Context, pod *chartPod) error {
	program, probe, address, err := r.start(alive, pod.Pod)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, program.Kill)()
	if program.WaitFor(alive, probe) == nil {
		r.setReady(pod, program, fmt.Sprintf("is ready at %s, and logs to %s", address, program.LogFile()))
	}
	select {
	case <-program.Done():
		return program.ExitError()
	case <-alive.Done():
	}
	r.setReady(pod, nil, "")
	if hooks := pod.Spec.Containers[0].Lifecycle; hooks != nil && hooks.PreStop != nil && hooks.PreStop.Sleep != nil {
		select {
		case <-program.Done():
		case <-time.After(time.Duration(hooks.PreStop.Sleep.Seconds) * time.Second):
		}
	}
	return program.Stop(time.Duration(*pod.Spec.TerminationGracePeriodSeconds) * time.Second)
}

func (r *chartPods) setReady(pod *chartPod, program *process.Process, news string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pod.ready = program
	r.cluster.Kubelets.ProbeAgain(pod.Pod)
	if news != "" {
		r.Report(pod.Pod, news)
	}
	if program != nil || pod.Labels["component"] != admissionComponent {
		return
	}
	// With no Service, the webhooks lead to the replica that registered last. The signal has another register again.
	for _, other := range r.pods {
		if other.ready != nil && other.Namespace == pod.Namespace && other.Labels["component"] == admissionComponent {
			other.ready.Signal(syscall.SIGUSR1)
		}
	}
}

func (r *chartPods) start(ctx context.Context, pod *v1.Pod) (_ *process.Process, probe func(context.Context) error, address string, _ error) {
	container, program := pod.Spec.Containers[0], pod.Labels["component"]
	kubeconfig, accountErr := r.cluster.KubeconfigFor(ctx, Account{pod.Namespace, pod.Spec.ServiceAccountName}, "")
	args, mountErr := r.mount(ctx, pod)
	if err := errors.Join(accountErr, mountErr); err != nil {
		return nil, nil, "", err
	}
	dir := r.Programs
	for version, other := range r.Releases {
		if strings.HasSuffix(container.Image, "-"+version) {
			dir = other
		}
	}

	if program == admissionComponent {
		webhook, err := r.cluster.startWebhook(AdmissionOptions{filepath.Join(dir, program), kubeconfig, pod.Namespace, args})
		if err != nil {
			return nil, nil, "", err
		}
		return webhook.Process, webhook.answers, "https://" + webhook.Address, nil
	}
	// The chart gives this flag only to the plugin's image, whose entry point names a configuration.
	if slices.Contains(args, "--secure-port=0") {
		file := r.cluster.NewPath("scheduler-config.yaml")
		if err := os.WriteFile(file, []byte(deploy.PluginConfiguration), 0o600); err != nil {
			return nil, nil, "", err
		}
		program, args = program+"-plugin", append([]string{"--config=" + file}, args...)
	}
	scheduler, err := r.cluster.StartScheduler(SchedulerOptions{filepath.Join(dir, program), kubeconfig, pod.Namespace, args, []string{"POD_NAME=" + pod.Name}})
	if err != nil {
		return nil, nil, "", err
	}
	return scheduler.Process, scheduler.isReady, scheduler.RESTURL, nil
}

// mount writes the files of a pod's tokens and ConfigMaps, and returns its arguments with the paths of those.
func (r *chartPods) mount(ctx context.Context, pod *v1.Pod) ([]string, error) {
	container := pod.Spec.Containers[0]
	args := slices.Clone(container.Args)
	for _, mount := range container.VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == mount.Name })]
		files, err := r.filesOf(ctx, pod, volume)
		for name, text := range files {
			file := r.cluster.NewPath(path.Base(name))
			err = errors.Join(err, os.WriteFile(file, []byte(text), 0o600))
			for i := range args {
				args[i] = strings.Replace(args[i], "="+path.Join(mount.MountPath, name), "="+file, 1)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("mounting %s: %w", mount.Name, err)
		}
	}
	return args, nil
}

func (r *chartPods) filesOf(ctx context.Context, pod *v1.Pod, volume v1.Volume) (map[string]string, error) {
	if volume.ConfigMap != nil {
		configMap, err := r.cluster.Client.CoreV1().ConfigMaps(pod.Namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
		return configMap.Data, err
	}
	if volume.Projected != nil {
		for _, source := range volume.Projected.Sources {
			// The token for the API server, which has no audience, is in the kubeconfig.
			if wanted := source.ServiceAccountToken; wanted != nil && wanted.Audience != "" {
				token, err := r.cluster.TokenFor(ctx, Account{pod.Namespace, pod.Spec.ServiceAccountName}, wanted.Audience)
				return map[string]string{wanted.Path: token}, err
			}
		}
	}
	return nil, nil
}

// answers is a kubelet's probe, which checks no certificate either. A controller answers once it has registered.
func (a *Admission) answers(ctx context.Context) error {
	connection, err := (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}).DialContext(ctx, "tcp", a.Address)
	if err != nil {
		return err
	}
	return connection.Close()
}
