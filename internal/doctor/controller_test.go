package doctor

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/target"
)

// install gives the scene certlet's Deployment, with more YAML for that, and with pods.
func (s *scene) install(state lease.State, deployment string, pods ...string) {
	d := parse[appsv1.Deployment](s.t, "metadata: {namespace: certlet, name: certlet}\n"+deployment)
	s.cluster.Controller.Controller = lease.Controller{State: state, Evidence: "so it seems", Namespace: "certlet", Deployment: &d}
	if state == lease.Running {
		s.cluster.Controller.Holder = "leader_1234"
	}
	for _, pod := range pods {
		s.cluster.Controller.Pods = append(s.cluster.Controller.Pods, parse[corev1.Pod](s.t, pod))
	}
}

func TestController(t *testing.T) {
	pod := func(hash, status string) string {
		return "{metadata: {namespace: certlet, name: new, labels: {pod-template-hash: " + hash + "}}, status: {" + status + "}}"
	}
	container := func(status string) string {
		return "containerStatuses: [{name: certlet, image: 'certlet:v9', " + status + "}]"
	}
	stopped := func(status string) func(*scene) {
		return func(s *scene) { s.install(lease.Stopped, "", pod("b", status)) }
	}
	refused := func(message string) func(*scene) {
		return func(s *scene) {
			s.install(lease.Stopped, `status: {conditions: [{type: ReplicaFailure, status: "True", message: `+message+`}]}`)
		}
	}
	gone := func(state lease.State, leave func(*scene)) func(*scene) {
		return func(s *scene) {
			s.cluster.Controller.Controller = lease.Controller{State: state, Namespace: "certlet", Evidence: "so it seems"}
			leave(s)
		}
	}
	nothing := func(*scene) {}
	issuer := func(s *scene) { s.cluster.Issuers = []Issuer{readyIssuer(DefaultIssuer)} }
	certificate := func(s *scene) { s.cluster.Certificates = []Certificate{*s.manage(day)} }
	const (
		down          = "failing ControllerDown"
		leader        = `{metadata: {name: leader, labels: {pod-template-hash: a}}, status: {conditions: [{type: Ready, status: "True"}]}}`
		unschedulable = `conditions: [{type: PodScheduled, status: "False", message: 0/3 nodes are available}]`
	)
	unpulled := container("state: {waiting: {reason: ImagePullBackOff, message: not found}}")
	cases{
		"running":            {func(s *scene) { s.install(lease.Running, "", leader) }, want("", "led by leader")},
		"scaled to zero":     {func(s *scene) { s.install(lease.Stopped, "spec: {replicas: 0}") }, want(down, "scale deployment certlet --replicas=1")},
		"no image":           {stopped(unpulled), want(down, "image certlet:v9 (ImagePullBackOff): not found")},
		"no node":            {stopped(unschedulable), want(down, "0/3 nodes are available")},
		"no such Secret":     {stopped(container("state: {waiting: {reason: CreateContainerConfigError, message: no secret aws}}")), want(down, "no secret aws")},
		"out of memory":      {stopped(container("lastState: {terminated: {exitCode: 137, reason: OOMKilled}}")), want(down, "memory limit")},
		"running, not ready": {stopped("phase: Running"), want(down, "logs deployment/certlet")},
		"a crash": {
			stopped(container(`state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, message: "first\nunknown flag\n"}}`)),
			want(down, "code 1", "last line was: unknown flag", "--previous"),
		},
		"a quota":          {refused("exceeded quota"), want(down, "cannot be created: exceeded quota")},
		"a broken webhook": {refused("failed calling webhook x"), want(down, "certlet run --once")},

		"an upgrade that cannot start":  {func(s *scene) { s.install(lease.Running, "", leader, pod("b", unpulled)) }, want("failing CannotStart")},
		"a standby that cannot start":   {func(s *scene) { s.install(lease.Running, "", leader, pod("a", unschedulable)) }, want("warning CannotStart")},
		"a leader outside, and no node": {func(s *scene) { s.install(lease.Running, "", pod("a", "phase: Pending")) }, want("")},
		"a crash long ago": {func(s *scene) {
			s.install(lease.Running, "", pod("a", container("ready: true, lastState: {terminated: {exitCode: 1}}")))
		}, want("")},
		"a plugin with no cert-manager": {func(s *scene) {
			s.install(lease.Running, "spec: {template: {spec: {containers: [{name: certlet, args: [run, --mode=plugin]}]}}}")
			certificate(s)
			s.cluster.Controller.NoCertManager = true
		}, want("failing NoController", "--mode auto")},

		"never installed":            {gone(lease.Absent, nothing), want("")},
		"only cert-manager":          {gone(lease.Absent, certificate), want("")},
		"an issuer is left":          {gone(lease.Absent, issuer), want("failing NoController", "CertletClusterIssuer default")},
		"a Lease is left":            {gone(lease.Stopped, nothing), want("warning ControllerDown", "delete lease certlet")},
		"a Lease and an issuer":      {gone(lease.Stopped, issuer), want(down)},
		"hidden, and with an issuer": {gone(lease.Unknown, issuer), want("")},
		"a Service asks": {gone(lease.Absent, func(s *scene) {
			s.cluster.AnnotatedServices = []types.NamespacedName{inShop("hook")}
		}), want("failing NoController", "Service shop/hook")},
		"a webhook asks": {gone(lease.Absent, func(s *scene) {
			s.Injection = asking(target.Validating, certletv1.InjectAnnotation, "true")
			s.cluster.Targets = []Target{*s.Target}
		}), want("failing NoController", "ValidatingWebhookConfiguration shop")},
		"a Certificate, and neither controller": {gone(lease.Absent, func(s *scene) {
			certificate(s)
			s.cluster.Controller.NoCertManager = true
		}), want("failing NoController", "Certificate shop/serving")},
	}.runWhole(t)
}
