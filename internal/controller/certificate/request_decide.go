package certificate

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/tlssecret"
)

// maxRequestNamePrefix leaves room for the revision in a request's name.
const maxRequestNamePrefix = 233

// reasonNotOwned is for a CertificateRequest or key Secret that has the name which the
// request path needs, and belongs to something else.
const reasonNotOwned = "NotOwned"

// uncopiedAnnotations are the prefixes of a Certificate's annotations that its
// requests do not get.
var uncopiedAnnotations = []string{"kubectl.kubernetes.io/", "fluxcd.io/", "argocd.argoproj.io/", certletv1.Group + "/"}

// localBackoff is for requests that certlet itself failed. It is short, since a retry
// loads no outside issuer and a corrected issuer should take effect soon.
var localBackoff = schedule.Backoff{Min: 2 * time.Second, Max: 5 * time.Minute}

// backoff returns localBackoff for a request that certlet answers, and otherwise the
// configured backoff. A denied request always gets the configured one: a denial is an
// approver's decision, which a quick retry will not change.
func (p *pass) backoff(request *cmapi.CertificateRequest, local bool) schedule.Backoff {
	if local && (request == nil || !apiutil.CertificateRequestIsDenied(request)) {
		return localBackoff
	}
	return p.Backoff
}

func requestName(crt *cmapi.Certificate, revision int) (string, error) {
	prefix, err := apiutil.ComputeSecureUniqueDeterministicNameFromData(crt.Name, maxRequestNamePrefix)
	return fmt.Sprintf("%s-%d", prefix, revision), err
}

func newRequest(crt *cmapi.Certificate, name string, revision int, key crypto.Signer, keySecret string) (*cmapi.CertificateRequest, error) {
	spec, err := pki.RequestSpec(crt, key)
	if err != nil {
		return nil, err
	}
	annotations := map[string]string{}
	maps.Copy(annotations, crt.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return slices.ContainsFunc(uncopiedAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	annotations[cmapi.CertificateNameKey] = crt.Name
	annotations[cmapi.CertificateRequestRevisionAnnotationKey] = strconv.Itoa(revision)
	annotations[cmapi.CertificateRequestPrivateKeyAnnotationKey] = keySecret
	annotations[certletv1.AskedAnnotation] = specDigest(&crt.Spec)
	if failures := failuresOf(crt); failures > 0 {
		annotations[certletv1.AttemptAnnotation] = strconv.Itoa(failures)
	}
	return &cmapi.CertificateRequest{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: crt.Namespace, Name: name, Labels: crt.Labels, Annotations: annotations,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(crt, cmapi.SchemeGroupVersion.WithKind(cmapi.CertificateKind))},
		},
		Spec: spec,
	}, nil
}

// verdict is what is to become of the next revision's request. The zero value leaves the
// request to be created or answered.
type verdict struct {
	obsolete  bool
	failure   *problem.Problem
	uncounted bool
	retry     time.Time
}

// judgeRequest decides whether the next revision's request has failed or must be
// replaced. It needs no private key, so that a failure is counted even if the key's
// Secret is gone by then. request is nil if there is none.
func judgeRequest(crt *cmapi.Certificate, request *cmapi.CertificateRequest, backoff schedule.Backoff, now time.Time) verdict {
	last := certstatus.Condition(crt, cmapi.CertificateConditionIssuing)
	if request == nil {
		// Deleting a failed request does not end the backoff. Otherwise a tool that deletes
		// failed requests would make certlet create new ones without pause.
		if failedForCurrentSpec(crt) && last.Reason != reasonNotOwned {
			return awaitRetry(crt, backoff, now)
		}
		return verdict{}
	}
	if !metav1.IsControlledBy(request, crt) {
		if request.Annotations[cmapi.CertificateNameKey] == crt.Name {
			return verdict{obsolete: true} // its owner's UID is from before a restore
		}
		return verdict{failure: problem.New(reasonNotOwned, "CertificateRequest %q is somebody else's, and has the name that the next request needs; delete it", request.Name)}
	}
	if outdated(request, crt) {
		return verdict{obsolete: true}
	}
	before, _ := strconv.Atoi(request.Annotations[certletv1.AttemptAnnotation])
	if failuresOf(crt) <= before || crt.Status.LastFailureTime == nil {
		if failure := failureOf(request, crt, now); failure != nil {
			return verdict{failure: withRetry(failure, crt, backoff), uncounted: true}
		}
		return verdict{}
	}
	// The status has counted this request as failed. Issuing=True, which `certlet renew`
	// sets, skips the backoff.
	if wait := awaitRetry(crt, backoff, now); wait.failure != nil && last.Status != cmmeta.ConditionTrue {
		return wait
	}
	return verdict{obsolete: true}
}

// outdated reports whether the spec has changed since the request was made. It compares
// the spec's digest too, because cert-manager's comparison misses name constraints and a
// duration that is added or removed. The answer to the old request would otherwise be
// recorded as issued for the new spec.
func outdated(request *cmapi.CertificateRequest, crt *cmapi.Certificate) bool {
	if asked, ok := request.Annotations[certletv1.AskedAnnotation]; ok && asked != specDigest(&crt.Spec) {
		return true
	}
	differences, err := cmpki.RequestMatchesSpec(request, withNormalizedURIs(crt.Spec))
	return err != nil || len(differences) > 0
}

func failuresOf(crt *cmapi.Certificate) int {
	return ptr.Deref(crt.Status.FailedIssuanceAttempts, 0)
}

// failedForCurrentSpec reports whether the last attempt failed, and was for the present spec.
func failedForCurrentSpec(crt *cmapi.Certificate) bool {
	last := certstatus.Condition(crt, cmapi.CertificateConditionIssuing)
	return last.Status == cmmeta.ConditionFalse && last.ObservedGeneration == crt.Generation && crt.Status.LastFailureTime != nil
}

// awaitRetry repeats the failure that the status shows until its backoff ends.
func awaitRetry(crt *cmapi.Certificate, backoff schedule.Backoff, now time.Time) verdict {
	retry := crt.Status.LastFailureTime.Add(backoff.After(failuresOf(crt)))
	if !now.Before(retry) {
		return verdict{}
	}
	last := certstatus.Condition(crt, cmapi.CertificateConditionIssuing)
	return verdict{failure: &problem.Problem{Reason: cmp.Or(last.Reason, reasonFailed), Message: last.Message}, retry: retry}
}

// withRetry adds the time of the next attempt to the message of a failure that the
// status is about to count.
func withRetry(failure *problem.Problem, crt *cmapi.Certificate, backoff schedule.Backoff) *problem.Problem {
	return problem.New(failure.Reason, "%s. If a certificate is still due, certlet asks again %s after this failure; `certlet renew` asks now",
		strings.TrimSuffix(failure.Message, "."), backoff.After(failuresOf(crt)+1))
}

func failureOf(request *cmapi.CertificateRequest, crt *cmapi.Certificate, now time.Time) *problem.Problem {
	for _, c := range request.Status.Conditions {
		final := c.Type == cmapi.CertificateRequestConditionDenied || c.Type == cmapi.CertificateRequestConditionInvalidRequest
		failed := c.Type == cmapi.CertificateRequestConditionReady && (c.Reason == cmapi.CertificateRequestReasonFailed || c.Reason == cmapi.CertificateRequestReasonDenied)
		if final && c.Status == cmmeta.ConditionTrue || failed {
			return problem.New(cmp.Or(c.Reason, reasonFailed), "CertificateRequest %q failed: %s", request.Name, c.Message)
		}
	}
	if !answered(request) {
		return nil
	}
	unusable := func(why string) *problem.Problem {
		return problem.New(reasonInvalidCertificate, "The answer to CertificateRequest %q is not stored: %s. Check the issuer", request.Name, why)
	}
	certs, err := pki.ParseCertificates(request.Status.Certificate)
	if err != nil {
		return unusable(err.Error())
	}
	csr, err := cmpki.DecodeX509CertificateRequestBytes(request.Spec.Request)
	if err != nil {
		return unusable(err.Error())
	}
	i := slices.IndexFunc(certs, func(cert *x509.Certificate) bool {
		same, _ := cmpki.PublicKeysEqual(cert.PublicKey, csr.PublicKey)
		return same
	})
	if i < 0 {
		return unusable("it is for another key")
	}
	if fields := differingNames(certs[i], crt.Spec); len(fields) > 0 {
		return unusable("it does not match " + strings.Join(fields, ", "))
	}
	if err := (pki.Chain{certs[i]}).CheckDates(now); err != nil {
		return unusable(err.Error())
	}
	return nil
}

func answered(request *cmapi.CertificateRequest) bool {
	return apiutil.CertificateRequestHasCondition(request, cmapi.CertificateRequestCondition{Type: cmapi.CertificateRequestConditionReady, Status: cmmeta.ConditionTrue})
}

func requestedFor(request *cmapi.CertificateRequest, key crypto.Signer) bool {
	csr, err := cmpki.DecodeX509CertificateRequestBytes(request.Spec.Request)
	return err == nil && pki.KeyMatches(key, csr.PublicKey)
}

// surplusRequests picks the requests past spec.revisionHistoryLimit, and those of an
// issuance that was given up. A failed request stays while the status reports its
// failure.
func surplusRequests(crt *cmapi.Certificate, current tlssecret.Content, requests []cmapi.CertificateRequest) []cmapi.CertificateRequest {
	stored := revisionOf(current, crt)
	requestRevision := func(request cmapi.CertificateRequest) int {
		revision, _ := strconv.Atoi(request.Annotations[cmapi.CertificateRequestRevisionAnnotationKey])
		return revision
	}
	requests = slices.SortedFunc(slices.Values(requests), func(a, b cmapi.CertificateRequest) int { return requestRevision(b) - requestRevision(a) })
	keep := int(ptr.Deref(crt.Spec.RevisionHistoryLimit, 1))
	var surplus []cmapi.CertificateRequest
	for _, request := range requests {
		switch revision := requestRevision(request); {
		case revision < 1 || revision == stored+1 && failedForCurrentSpec(crt):
		case revision > stored || keep == 0:
			surplus = append(surplus, request)
		case revision == stored && (!requestedFor(&request, current.Key) || outdated(&request, crt)):
			// The Secret's certificate of this revision came from the direct path, not from
			// this request. If cert-manager took over again, it would find that the Secret
			// does not match the request, and reissue.
			surplus = append(surplus, request)
		default:
			keep--
		}
	}
	return surplus
}
