package request

import (
	"context"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/problem"
)

// approvedReason is the reason that cert-manager's own approver gives. certlet replaces
// that approver when it is standalone.
const approvedReason = "cert-manager.io"

// approve writes the Approved condition if the request's signer is listed, and reports
// whether it did. The cause of a Problem, such as missing RBAC or a missing CRD, can be
// fixed with no watch event, so the caller retries on a timer.
func (r *reconciler) approve(ctx context.Context, request *cmapi.CertificateRequest, now time.Time) (bool, error) {
	listed, err := r.listed(request)
	if err != nil {
		return false, err
	}
	if !listed {
		r.cluster.Events.Normal(request, "WaitingForApproval",
			"Not signed until it is approved, and its issuer is not in certlet's --approve-signers")
		return false, nil
	}
	const message = "Approved by certlet"
	setCondition(&request.Status, cmapi.CertificateRequestCondition{
		Type: cmapi.CertificateRequestConditionApproved, Status: cmmeta.ConditionTrue, Reason: approvedReason, Message: message,
	}, now)
	if err := r.cluster.Status().Update(ctx, request); apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return false, problem.New("ApprovalRefused", "Its issuer is in --approve-signers, but the API server refuses certlet's approval: %v", err)
	} else if err != nil {
		return false, err
	}
	r.cluster.Events.Normal(request, approvedReason, message)
	return true, nil
}

// listed reports whether the request's issuer is in --approve-signers. It calls API
// discovery only for a third party's group that the flag mentions, so a tenant cannot
// cause discovery calls by making up groups or kinds.
func (r *reconciler) listed(request *cmapi.CertificateRequest) (bool, error) {
	ref := request.Spec.IssuerRef
	kind := issuerref.GroupKind(ref)
	if _, served := servedKinds[kind]; served || !r.signers.mention(kind.Group) {
		return r.signers.Approves(request.Namespace, ref), nil
	}
	if kind.Group == cmapi.SchemeGroupVersion.Group || kind.Group == certletv1.Group {
		return false, unknownKind(kind)
	}
	mapping, err := r.cluster.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return false, unknownKind(kind)
	} else if err != nil {
		return false, err
	}
	found := issuerKind{mapping.Resource.GroupResource().String(), mapping.Scope.Name() == meta.RESTScopeNameNamespace}
	return r.signers.cover(found, request.Namespace, ref.Name), nil
}

func unknownKind(kind schema.GroupKind) error {
	return problem.New("IssuerNotFound", "The cluster has no issuer kind %q in group %s; install that issuer, or correct issuerRef", kind.Kind, kind.Group)
}
