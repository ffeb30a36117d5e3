package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/internal/phrase"
)

// Controller is what there is of certlet's own controller.
type Controller struct {
	lease.Controller
	// Pods are those of its Deployment.
	Pods []corev1.Pod
	// NoCertManager is set when cert-manager is known to be absent.
	NoCertManager bool
	Gaps          []Gap
}

func (c Controller) object() Object {
	return Object{"Deployment", cmp.Or(c.Namespace, install.Name), install.Name}
}

// checkController has no result for a cluster that has neither certlet nor anything that needs it.
func (j *judge) checkController() []Result {
	c, dependents := j.Controller, j.dependents()
	var findings []Finding
	switch {
	case c.State == lease.Running && c.NoCertManager && len(j.Certificates) > 0 && c.Flags()["mode"] == mode.Plugin.String():
		findings = append(findings, Finding{
			Reason: NoController, Status: Failing, Source: c.object(),
			Cause: fmt.Sprintf("certlet runs as a plugin and cert-manager is gone, so nothing renews %s.", phrase.Count(len(j.Certificates), "Certificate")),
			Fix:   "Install cert-manager again, or let certlet take over: certlet install --mode auto",
		})
	case c.State == lease.Running:
		findings = c.checkReplicas()
	case c.State == lease.Stopped && c.Deployment != nil:
		findings = append(findings, c.stopped())
	case c.State == lease.Stopped:
		findings = append(findings, Finding{
			Reason: ControllerDown, Status: failingIf(len(dependents) > 0), Source: c.object(),
			Cause: fmt.Sprintf("certlet is not running: %s, and there is no Deployment.", c.Evidence),
			Fix:   "Start certlet, or install it again. If it is gone for good: " + kubectl(c.Namespace, "delete", "lease", install.Name),
		})
	case c.State == lease.Absent && len(dependents) > 0:
		findings = append(findings, Finding{
			Reason: NoController, Status: Failing, Source: c.object(),
			Cause: fmt.Sprintf("certlet is not installed: %s. No controller looks after %s.", c.Evidence, list(dependents)),
			Fix:   "Remove what is no longer wanted, or install certlet: certlet install",
		})
	case len(c.Gaps) == 0:
		return nil
	}
	result := c.object().result(append(findings, unchecked(c.Gaps)...)...)
	if result.Status == Healthy {
		result.Summary = c.Evidence
		if c.Holder != "" {
			result.Summary = "running, and led by " + c.leader()
		}
	}
	j.controllerDown = slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == Failing && f.Source == c.object() })
	return []Result{result}
}

// leader is the name of the leader's pod or, outside the cluster, of its machine.
func (c Controller) leader() string {
	name, _, _ := strings.Cut(c.Holder, "_")
	return name
}

// dependents names the objects that only certlet would look after.
func (j *judge) dependents() []string {
	var names []string
	for _, t := range j.Targets {
		if t.Injection != nil && t.Injection.IsCertlets() {
			names = append(names, t.Kind+" "+t.Name)
		}
	}
	for _, c := range j.Certificates {
		if j.Controller.NoCertManager || issuerref.IsCertlet(c.Spec.IssuerRef) {
			names = append(names, c.object().String())
		}
	}
	for _, i := range j.Issuers {
		if i.isCertlets() && !i.Missing {
			names = append(names, i.String())
		}
	}
	for _, i := range j.Imports {
		names = append(names, importObject(&i).String())
	}
	for _, m := range j.ConfigMaps {
		names = append(names, m.object().String())
	}
	for _, service := range j.AnnotatedServices {
		names = append(names, "Service "+service.String())
	}
	return names
}

// blameController is the source of a fault that a running controller would repair or explain, and
// otherwise is fallback. onlyCertlets is false for work that cert-manager does where it is installed.
func (j *judge) blameController(onlyCertlets bool, fallback Object) Object {
	if j.controllerDown && (onlyCertlets || j.Controller.NoCertManager) {
		return j.Controller.object()
	}
	return fallback
}

func (c Controller) stopped() Finding {
	d := c.Deployment
	f := Finding{
		Reason: ControllerDown, Status: Failing, Source: c.object(),
		Cause: fmt.Sprintf("certlet is not running: %s.", c.Evidence),
		Fix:   "Read the Events of its pods: " + kubectl(d.Namespace, "get", "events"),
	}
	switch obstacles := c.obstacles(); {
	case d.Spec.Replicas != nil && *d.Spec.Replicas == 0:
		f.Fix = kubectl(d.Namespace, "scale", "deployment", d.Name, "--replicas=1")
	case len(obstacles) > 0:
		f.Cause, f.Fix = f.Cause+" "+obstacles[0].cause, obstacles[0].fix
	case d.Status.AvailableReplicas > 0 || slices.ContainsFunc(c.Pods, func(p corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning }):
		f.Fix = "Its log says what it waits for, such as a right or the API server: " + kubectl(d.Namespace, "logs", "deployment/"+d.Name)
	}
	return f
}

// checkReplicas finds a pod that cannot start beside a live leader. That is a failure when it stops
// a rollout: the old pod leads on, and hides that the new release or setting does not work.
func (c Controller) checkReplicas() []Finding {
	obstacles := c.obstacles()
	if len(obstacles) == 0 {
		return nil
	}
	leaderIsPod := slices.ContainsFunc(c.Pods, func(p corev1.Pod) bool { return p.Name == c.leader() })
	return []Finding{{
		Reason: CannotStart, Status: failingIf(leaderIsPod && obstacles[0].stopsRollout),
		Cause: "certlet is running, but a replica cannot start. " + obstacles[0].cause, Fix: obstacles[0].fix,
	}}
}

// An obstacle keeps a pod from starting.
type obstacle struct {
	cause, fix string
	// stopsRollout is set when no pod of the same template is ready.
	stopsRollout bool
}

func (c Controller) obstacles() []obstacle {
	if c.Deployment == nil {
		return nil
	}
	var obstacles []obstacle
	for _, condition := range c.Deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			o := obstacle{
				cause: "Its pod cannot be created: " + condition.Message, stopsRollout: c.Deployment.Status.UpdatedReplicas == 0,
				fix: "Change the quota, the policy or the account that the message names.",
			}
			if strings.Contains(condition.Message, "failed calling webhook") {
				o.fix = "Repair that webhook. If only certlet can, run it once from this machine, with its Deployment's flags: certlet run --once"
			}
			obstacles = append(obstacles, o)
		}
	}
	for _, pod := range c.Pods {
		if o, found := obstacleOf(&pod); found {
			const hash = appsv1.DefaultDeploymentUniqueLabelKey
			o.stopsRollout = !slices.ContainsFunc(c.Pods, func(p corev1.Pod) bool { return p.Labels[hash] == pod.Labels[hash] && PodIsReady(&p) })
			obstacles = append(obstacles, o)
		}
	}
	return obstacles
}

// obstacleOf finds none for a pod that is ready, or only slow.
func obstacleOf(pod *corev1.Pod) (obstacle, bool) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return obstacle{
				cause: fmt.Sprintf("Pod %s cannot be scheduled: %s", pod.Name, cmp.Or(condition.Message, condition.Reason)),
				fix:   "Make room on a node, or change the pod's requests, nodeSelector, affinity or tolerations.",
			}, true
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := cmp.Or(container.State.Waiting, &corev1.ContainerStateWaiting{})
		exit := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		switch {
		case container.Ready:
		case strings.Contains(waiting.Reason, "Image"): // ErrImagePull, ImagePullBackOff, ErrImageNeverPull, InvalidImageName
			return obstacle{
				cause: fmt.Sprintf("Pod %s cannot get the image %s (%s): %s", pod.Name, container.Image, waiting.Reason, waiting.Message),
				fix:   "Push the image to a registry that the nodes can reach, and give its name to `certlet install --image` or to the chart. A private registry needs a pull Secret.",
			}, true
		case exit != nil && (exit.ExitCode != 0 || waiting.Reason == "CrashLoopBackOff"):
			return crashOf(pod, container.Name, exit), true
		case strings.HasSuffix(waiting.Reason, "Error"): // CreateContainerConfigError, CreateContainerError, RunContainerError
			return obstacle{
				cause: fmt.Sprintf("Pod %s cannot start (%s): %s", pod.Name, waiting.Reason, waiting.Message),
				fix:   "Correct what the message names: " + kubectl(pod.Namespace, "describe", "pod", pod.Name),
			}, true
		}
	}
	return obstacle{}, false
}

func crashOf(pod *corev1.Pod, container string, exit *corev1.ContainerStateTerminated) obstacle {
	o := obstacle{
		cause: fmt.Sprintf("Pod %s exits with code %d (%s).", pod.Name, exit.ExitCode, exit.Reason),
		fix:   "Read why in its log: " + kubectl(pod.Namespace, "logs", pod.Name, "-c", container, "--previous"),
	}
	// The kubelet puts the end of the log in the message, and certlet's last line is its error.
	if log := strings.TrimSpace(exit.Message); log != "" {
		o.cause += " Its last line was: " + log[strings.LastIndexByte(log, '\n')+1:]
	}
	if exit.Reason == "OOMKilled" {
		o.fix = "Raise its memory limit, or remove it: certlet's memory grows with the number of certificates."
	}
	return o
}

// PodIsReady reads the pod's Ready condition.
func PodIsReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
