package request

import (
	"context"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/recent"
)

// refusalInterval is the least time between two Warnings on one request. issuer-lib's
// first retries come within milliseconds.
const refusalInterval = time.Minute

// refusals warns of the writes that fail in issuer-lib's controller, which would only log
// them. For every other controller kube's loop does that.
type refusals struct {
	events kube.Events
	now    func() time.Time
	warned recent.Cache[types.UID, time.Time]
}

func newRefusals(events kube.Events, now func() time.Time) *refusals {
	return &refusals{events, now, recent.New[types.UID, time.Time](rememberedRequests)}
}

func (r *refusals) report(request metav1.Object, write kube.RefusedWrite) {
	if kube.IsRace(write.Err) || apierrors.IsNotFound(write.Err) {
		return
	}
	if last, known := r.warned.Get(request.GetUID()); known && r.now().Sub(last) < refusalInterval {
		return
	}
	r.warned.Add(request.GetUID(), r.now())
	subject := metav1.ObjectMeta{Namespace: request.GetNamespace(), Name: request.GetName(), UID: request.GetUID()}
	r.events.Warn(&cmapi.CertificateRequest{ObjectMeta: subject}, write.Problem())
}

// reportingClient reports the status patches that are refused.
type reportingClient struct {
	client.Client
	refusals *refusals
}

func (c reportingClient) Status() client.SubResourceWriter {
	return reportingStatus{c.Client.Status(), c}
}

type reportingStatus struct {
	client.SubResourceWriter
	client reportingClient
}

func (s reportingStatus) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	err := s.SubResourceWriter.Patch(ctx, obj, patch, opts...)
	// obj has only a name, and an Event needs the UID.
	if request := new(cmapi.CertificateRequest); err != nil && s.client.Get(ctx, client.ObjectKeyFromObject(obj), request) == nil {
		s.client.refusals.report(request, kube.RefusedWrite{Object: request, Action: kube.WriteStatus, Err: err})
	}
	return err
}
