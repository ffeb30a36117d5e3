package doctor

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// judge is a cluster under judgement at one instant.
type judge struct {
	Cluster
	now time.Time
	// writers holds, by Secret, a Certificate that names it.
	writers    map[types.NamespacedName]*Certificate
	secrets    map[types.NamespacedName]*Secret
	configMaps map[types.NamespacedName]*ConfigMap
	// controllerDown is set by checkController, for the checks after it.
	controllerDown bool
	// probedByTarget is filled by the targets' checks, so that a workload's do not repeat them.
	probedByTarget map[podSecret]bool
}

// podSecret is a Secret, and the name of a pod in its namespace.
type podSecret struct {
	pod    string
	secret types.NamespacedName
}

func newJudge(cluster Cluster, now time.Time) *judge {
	j := &judge{
		Cluster: cluster, now: now, writers: map[types.NamespacedName]*Certificate{}, secrets: map[types.NamespacedName]*Secret{},
		configMaps: map[types.NamespacedName]*ConfigMap{}, probedByTarget: map[podSecret]bool{},
	}
	for i, c := range cluster.Certificates {
		j.writers[types.NamespacedName{Namespace: c.Namespace, Name: c.Spec.SecretName}] = &cluster.Certificates[i]
	}
	for i, s := range cluster.Secrets {
		j.secrets[s.NamespacedName] = &cluster.Secrets[i].Secret
	}
	for i, m := range cluster.ConfigMaps {
		j.configMaps[m.NamespacedName] = &cluster.ConfigMaps[i]
	}
	return j
}

// Diagnose judges a cluster as it is at now. The controller and every target get a result, and
// any other object only if something is wrong with it.
func Diagnose(cluster Cluster, now time.Time) Report {
	j := newJudge(cluster, now)
	results := slices.Concat(j.checkController(), unlisted(cluster.Unlisted), cluster.Policies.diagnose())
	for _, t := range cluster.Targets {
		results = append(results, j.checkTarget(t))
	}
	results = append(results, j.checkObjects()...)
	traceSources(results)

	report := newReport(results, j.notes())
	report.Checked = Checked{
		Certificates: len(j.Certificates), Imports: len(j.Imports), Secrets: len(j.Secrets), ConfigMaps: len(j.ConfigMaps), Workloads: len(j.Workloads),
		Issuers: len(slices.DeleteFunc(slices.Clone(j.Issuers), func(i Issuer) bool { return i.Missing })),
	}
	return report
}

func (j *judge) checkObjects() (results []Result) {
	add := func(object Object, findings []Finding) {
		if len(findings) > 0 {
			results = append(results, object.result(findings...))
		}
	}
	for _, c := range j.Certificates {
		add(c.object(), j.checkCertificate(&c))
	}
	for _, i := range j.Issuers {
		add(i.Object, j.checkIssuer(i))
	}
	for _, i := range j.Imports {
		add(importObject(&i), j.checkImport(&i))
	}
	for _, s := range j.Secrets {
		add(s.object(), j.checkRenewal(&s))
	}
	for _, m := range j.ConfigMaps {
		add(m.object(), j.checkConfigMap(m))
	}
	for _, w := range j.Workloads {
		add(w.Object, j.checkWorkload(w))
	}
	return results
}

func (j *judge) notes() []string {
	notes := append(applyNotes(j.Targets), notesOf(j.Policies.Gaps)...)
	if len(j.LeftOut) > 0 {
		notes = append(notes, "Some checks were left out, since this user may not "+strings.Join(distinct(j.LeftOut), "; ")+".")
	}
	if j.NoPodCertificateRights {
		notes = append(notes, "This cluster serves pod certificates, and certlet was installed without the rights to sign them. "+
			"To use them, run `certlet install` or `helm upgrade` again, or apply deploy/pod-certificates.yaml.")
	}
	return notes
}
