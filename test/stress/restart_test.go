//go:build stress

package stress

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/workload"
	"github.com/certlet/certlet/test/harness"
)

const (
	keyPairOnly = "volumeMounts: [{name: tls, mountPath: /c, subPath: tls.crt}, {name: tls, mountPath: /k, subPath: tls.key}]"
	// pastDeadline is longer than a step waits for a straggler under a short --trust-settle.
	pastDeadline = 26 * time.Second
)

func startWithRestarts(t *testing.T, runArgs ...string) (*harness.Cluster, *harness.Kubelet) {
	c := harness.Start(t, harness.Options{
		Workloads: true, InstallArgs: []string{"--restarts"}, RunArgs: append(runArgs, "--trust-settle=2s", "--leader-elect=false"),
	})
	return c, c.StartKubelet(t)
}

func TestRestarts(t *testing.T) {
	t.Parallel()
	c, kubelet := startWithRestarts(t, "--concurrent-restarts=100")
	for name, test := range map[string]func(*fleet){
		"only a needed change rolls":            onlyNeededChangesRoll,
		"each step waits for its rollouts":      stepsWaitForRollouts,
		"a supplied CA rolls as one's own does": suppliedCARolls,
		"one that cannot roll is named":         stuckWorkloadsAreNamed,
		"none rolls onto a missing Secret":      noneRollsOntoAMissingSecret,
		"a record needs no room":                rollsWithNoRoomForARecord,
		"other writers and mistakes show up":    otherWritersShow,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFleet(t, c, kubelet, "tls", "second"))
		})
	}
}

func onlyNeededChangesRoll(f *fleet) {
	f.start(
		app{name: "volume"},
		app{name: "sub-path", container: keyPairOnly},
		app{name: "projected", kind: workload.StatefulSet, volume: "projected: {sources: [{secret: {name: tls}}, {secret: {name: second}}]}"},
		app{name: "env", kind: workload.DaemonSet, container: "env: [{name: CRT, valueFrom: {secretKeyRef: {name: tls, key: tls.crt}}}]"},
		app{name: "roots-only", volume: "secret: {secretName: tls, items: [{key: ca.crt, path: ca.crt}]}"},
		app{name: "scaled-down"},
		app{name: "late", restart: "false"},
	)
	f.kubectl("scale", "deployment/scaled-down", "--replicas=0")
	f.kubectl("wait", "--for=delete", "pods", "--selector=app=scaled-down")
	f.renew("tls", "second")
	once := rollouts{"volume": 1, "sub-path": 1, "projected": 1, "env": 1}
	harness.Eventually(f, "the rollouts", f.are(once))
	f.c.WaitEvent(f, "StatefulSet", f.namespace, "projected", "Normal Restarted", "Secret tls", "Secret second")

	f.kubectl("annotate", "secret/tls", "note=metadata")
	f.kubectl("annotate", "--overwrite", "deployment/late", certletv1.RestartAnnotation+"=true")
	f.awaitRecord("late")
	f.wantRollouts(once)

	f.renew("tls")
	f.wantRollouts(rollouts{"volume": 2, "sub-path": 2, "projected": 2, "env": 2, "late": 1})
	harness.Eventually(f, "the metrics", func() error {
		page, labels := f.c.Certlet.Metrics(f), `{kind="DaemonSet",name="env",namespace="`+f.namespace+`"}`
		if !strings.Contains(page, "certlet_workload_restarts_total"+labels+" 2\n") || !strings.Contains(page, "certlet_workload_in_sync"+labels+" 1\n") {
			return errors.New("they do not show two restarts, and a workload in sync")
		}
		return nil
	})
}

// inStep checks the step of the fleet's issuer, which is empty once its rotation is over.
func (f *fleet) inStep(want string) func() error {
	return func() error {
		var step string
		issuer := harness.Get[certletv1.CertletClusterIssuer](f, f.c, "", f.namespace)
		if rotating := meta.FindStatusCondition(issuer.Status.Conditions, certletv1.ConditionRotating); rotating != nil {
			step = rotating.Reason
		}
		if step != want {
			return fmt.Errorf("its step is %q", step)
		}
		return nil
	}
}

func stepsWaitForRollouts(f *fleet) {
	f.c.Apply(f, f.namespace, `{apiVersion: v1, kind: ConfigMap, metadata: {name: roots, annotations: {certlet.dev/inject: tls}}}`)
	old := rootOf(f.T, f.c, f.namespace, "tls")
	f.awaitRoots(1)
	f.start(app{name: "client", volume: "configMap: {name: roots}"}, app{name: "server", container: keyPairOnly}, app{name: "peer"})

	releaseClient, releaseServer := f.kubelet.Hold(f.namespace, "client"), f.kubelet.Hold(f.namespace, "server")
	f.c.CLI(f, "rotate", f.namespace, "--distrust").Must(f)
	harness.Eventually(f, "those who trust to roll", f.are(rollouts{"client": 1, "peer": 1}))
	harness.Consistently(f, pastDeadline, "Trust waits for the client", f.inStep("Trust"))

	releaseClient()
	harness.Eventually(f, "those who present to roll", f.are(rollouts{"client": 1, "peer": 2, "server": 1}))
	harness.Consistently(f, pastDeadline, "the old root waits for the server", f.hasRoots(2))

	releaseServer()
	f.wantRollouts(rollouts{"client": 2, "peer": 3, "server": 1})
	harness.Must(f, without(old, []byte(harness.Get[corev1.ConfigMap](f, f.c, f.namespace, "roots").Data["ca.crt"])))
	for _, event := range f.c.Events(f, certletv1.ClusterIssuerKind, "", f.namespace) {
		if event.Type == corev1.EventTypeWarning {
			f.Errorf("the issuer got a Warning: %s", event.Message)
		}
	}
}

func suppliedCARolls(f *fleet) {
	y := company{f.T, f.c, f.namespace, harness.NewCA(f, "company", 10*year)}
	f.start(app{name: "peer"})
	release := f.kubelet.Hold(f.namespace, "peer")
	y.supply(y.root.Intermediate(f, "first", year).DataUnder(y.root))
	y.awaitCondition(certletv1.ConditionRotating, "Trust")
	f.c.CLI(f, "rotate", f.namespace).Must(f)
	harness.Consistently(f, pastDeadline, "Trust waits for the peer", f.inStep("Trust"))
	release()
	f.wantRollouts(rollouts{"peer": 2})

	y.supply(y.root.Intermediate(f, "renewed", year).DataUnder(y.root))
	f.wantRollouts(rollouts{"peer": 3})
}

const refusal = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments], resourceNames: [refused]}]
  validations: [{expression: "false", message: frozen for the audit}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

func stuckWorkloadsAreNamed(f *fleet) {
	f.c.Apply(f, f.namespace, fmt.Sprintf(refusal, f.namespace))
	f.start(
		app{name: "healthy"}, app{name: "paused"}, app{name: "refused"},
		app{name: "on-delete", kind: workload.StatefulSet, spec: "updateStrategy: {type: OnDelete}"},
		app{name: "overdue", spec: "progressDeadlineSeconds: 3"},
	)
	f.kubectl("rollout", "pause", "deployment/paused")
	f.kubelet.Hold(f.namespace, "overdue")
	f.c.CLI(f, "rotate", f.namespace).Must(f)

	f.wantWarning("paused", "RestartStuck", "it is paused", "a new root in Secret tls")
	f.wantWarning("on-delete", "RestartStuck", "OnDelete")
	f.wantWarning("overdue", "RestartStuck", "stopped making progress")
	f.wantWarning("refused", "RestartStuck", "frozen for the audit")
	f.c.WaitEvent(f, certletv1.ClusterIssuerKind, "", f.namespace, "Warning RotationDeadline", "Trust",
		"Deployment/"+f.namespace+"/paused", "StatefulSet/"+f.namespace+"/on-delete", "/overdue", "/refused")
	harness.Eventually(f, "the others to go on", f.are(rollouts{"healthy": 2, "overdue": 2}))

	f.kubectl("rollout", "resume", "deployment/paused")
	f.wantRollouts(rollouts{"healthy": 2, "overdue": 2, "paused": 1})
}

func noneRollsOntoAMissingSecret(f *fleet) {
	f.start(app{name: "both", volume: "projected: {sources: [{secret: {name: tls}}, {secret: {name: second}}]}"})
	f.kubectl("delete", "certificate/second", "secret/second")
	f.renew("tls")
	f.wantWarning("both", "RestartStuck", "Secret second is missing")
	f.wantRollouts(rollouts{})

	f.issue("second")
	f.wantRollouts(rollouts{"both": 1})
}

func rollsWithNoRoomForARecord(f *fleet) {
	f.start(app{name: "crowded", restart: "false"})
	quota := f.c.LeaveNoRoom(f, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "sample"}})
	f.kubectl("annotate", "--overwrite", "deployment/crowded", certletv1.RestartAnnotation+"=true")
	harness.Eventually(f, "the record to be refused", func() error {
		writes := f.c.CertletWrites(f).To("configmaps", f.namespace, f.recordName("crowded"))
		if len(writes) == 0 || writes[0].Code != http.StatusForbidden {
			return fmt.Errorf("the writes are:\n%s", writes)
		}
		return nil
	})
	f.renew("tls")
	f.wantRollouts(rollouts{"crowded": 1})

	f.c.Delete(f, quota)
	f.awaitRecord("crowded")
	f.wantRollouts(rollouts{"crowded": 1})
}

func otherWritersShow(f *fleet) {
	theirs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "certlet-restart-deployment-taken"}, Data: map[string]string{"mine": "yes"}}
	f.c.Create(f, theirs)
	f.start(app{name: "taken"}, app{name: "undone"}, app{name: "typo", restart: "yes"}, app{name: "leaves"})
	f.wantWarning("typo", "InvalidAnnotation", `"yes"`)
	f.wantWarning("taken", "RecordNameTaken")

	f.kubectl("annotate", "deployment/leaves", certletv1.RestartAnnotation+"-")
	f.c.WaitGone(f, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: f.recordName("leaves")}})
	harness.Update(f, f.c, f.namespace, "leaves", func(d *appsv1.Deployment) {
		metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, certletv1.RestartAnnotation, "true")
	})
	f.wantWarning("leaves", "MisplacedAnnotation", "pod template")
	f.kubectl("delete", "configmap", f.recordName("undone"))
	f.awaitRecord("undone")

	f.kubelet.Hold(f.namespace, "undone")
	f.renew("tls")
	for stamps := 1; stamps <= 2; stamps++ {
		harness.Eventually(f, "a stamp", f.are(rollouts{"taken": 1, "undone": stamps}))
		harness.Update(f, f.c, f.namespace, "undone", func(d *appsv1.Deployment) { d.Spec.Template.Annotations = nil })
	}
	f.wantWarning("undone", "RestartStuck", "another writer")
	f.wantRollouts(rollouts{"taken": 1, "undone": 2})
	if now := harness.Get[corev1.ConfigMap](f, f.c, f.namespace, theirs.Name); now.ResourceVersion != theirs.ResourceVersion {
		f.Errorf("another's ConfigMap was changed to %v", now.Data)
	}
}

// The rights are there throughout, so only the flag decides what is watched.
func TestWorkloadsAreWatchedOnlyForRestarts(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.Options{NoControllers: true})
	c.Install(t, "--restarts")
	watches := newWatches(t, c, "deployments", "statefulsets", "daemonsets", "pods")
	off := c.RunCertlet(t, "--restarts=false", "--leader-elect=false")
	newFleet(t, c, nil, "tls")
	harness.Must(t, watches(0)())

	off.Kill()
	c.RunCertlet(t, "--leader-elect=false")
	harness.Eventually(t, "a watch of each kind of workload", watches(len(workload.Kinds)))
}

func TestRestartsTakeTurnsThroughACrash(t *testing.T) {
	t.Parallel()
	c, kubelet := startWithRestarts(t, "--concurrent-restarts=2")
	f := newFleet(t, c, kubelet, "tls")
	all, releases := rollouts{}, map[string]func(){}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		f.start(app{name: name})
		all[name], releases[name] = 1, kubelet.Hold(f.namespace, name)
	}
	awaitRolling := func(count int) rollouts {
		t.Helper()
		harness.Eventually(t, fmt.Sprint(count, " rollouts"), func() error {
			if got := f.rollouts(); len(got) != count {
				return fmt.Errorf("there are %v", got)
			}
			return nil
		})
		return f.rollouts()
	}
	f.renew("tls")
	first := awaitRolling(2)
	c.Certlet.Restart(t)
	f.wantRollouts(first)

	stuck := slices.Sorted(maps.Keys(first))[0]
	harness.Update(t, c, f.namespace, stuck, func(d *appsv1.Deployment) { d.Spec.ProgressDeadlineSeconds = new(int32(1)) })
	f.wantRollouts(awaitRolling(3))
	for _, release := range releases {
		release()
	}
	f.wantRollouts(all)

	atRest := time.Now()
	c.Certlet.Restart(t)
	harness.Consistently(t, gathered, "a restart of certlet writes nothing", func() error { return c.CertletWrites(t).In(f.namespace).Since(atRest).AtMost(0) })
}

func TestRestartsForWhatCertManagerRenewedMeanwhile(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.Options{Workloads: true})
	c.InstallCertManager(t)
	c.Install(t, "--restarts")
	certlet := c.RunCertlet(t, "--leader-elect=false")
	f := newFleet(t, c, c.StartKubelet(t))
	c.CreateCAIssuer(t, f.namespace, harness.NewCA(t, "ca", 365*24*time.Hour))
	c.Create(t, harness.NewCertificate(f.namespace, "tls"))
	c.WaitReady(t, f.namespace, "tls")
	f.start(app{name: "older"}, app{name: "newer"})

	certlet.Kill()
	f.renew("tls")
	f.replacePods("newer")
	certlet.Start(t)
	f.wantRollouts(rollouts{"older": 1})
}

const selfSigned = `
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: issuer}, spec: {selfSigned: {}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: roots, annotations: {certlet.dev/inject: tls}}}
`

// stripper takes the stamp out of each update of the Deployment "stripped".
const stripper = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: stripper}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments], resourceNames: [stripped]}]
  matchConditions: [{name: stamped, expression: has(object.spec.template.metadata.annotations)}]
  mutations:
    - patchType: JSONPatch
      jsonPatch: {expression: "[JSONPatch{op: 'remove', path: '/spec/template/metadata/annotations'}]"}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicyBinding, metadata: {name: stripper}, spec: {policyName: stripper}}
`

func TestRestartsForASelfSignedRenewalThroughACrash(t *testing.T) {
	t.Parallel()
	c, kubelet := startWithRestarts(t, "--concurrent-restarts=1")
	f := newFleet(t, c, kubelet)
	c.Apply(t, f.namespace, selfSigned+"---"+stripper)
	c.Create(t, harness.NewCertificate(f.namespace, "tls"))
	before := c.WaitReady(t, f.namespace, "tls")
	fromConfigMap := "configMap: {name: roots, items: [{key: ca.crt, path: ca.crt}]}"
	f.awaitRoots(1)
	f.start(app{name: "client", volume: fromConfigMap}, app{name: "server"}, app{name: "stripped"})

	release := kubelet.Hold(f.namespace, "client")
	c.CLI(t, "renew", "tls", "--namespace", f.namespace).Must(t)
	harness.Eventually(t, "the client to roll", f.are(rollouts{"client": 1}))
	c.Certlet.Restart(t)
	f.wantRollouts(rollouts{"client": 1})
	if now := harness.Get[corev1.Secret](t, c, f.namespace, "tls"); !harness.Leaf(t, now).Equal(harness.Leaf(t, before)) {
		t.Error("the certificate was replaced before its client had rolled")
	}

	release()
	f.wantWarning("stripped", "RestartStuck", "another writer")
	f.wantRollouts(rollouts{"client": 1, "server": 1, "stripped": 2})
	f.awaitRoots(2)
	if left := c.Kubectl(t, "get", "secrets", "--namespace", f.namespace, "--output=name").Must(t); strings.TrimSpace(left) != "secret/tls" {
		t.Errorf("the Secrets are %q, want no key left behind", left)
	}
}
