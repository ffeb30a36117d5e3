package certificate

import (
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/kube"
)

func TestOnlyAFirstIssuanceIsUrgent(t *testing.T) {
	end := new(metav1.Now())
	ready := []cmapi.CertificateCondition{{Type: cmapi.CertificateConditionReady, Status: cmmeta.ConditionTrue}}
	for name, test := range map[string]struct {
		status cmapi.CertificateStatus
		want   int
	}{
		"new":       {cmapi.CertificateStatus{}, kube.Urgent},
		"temporary": {cmapi.CertificateStatus{NotAfter: end}, kube.Urgent},
		"adopted":   {cmapi.CertificateStatus{NotAfter: end, Conditions: ready}, kube.Normal},
		"reissuing": {cmapi.CertificateStatus{NotAfter: end, Revision: new(1)}, kube.Normal},
	} {
		crt := &cmapi.Certificate{Status: test.status}
		crt.Annotations = map[string]string{cmapi.IssueTemporaryCertificateAnnotation: "true"}
		if got := priorityOf(crt); got != test.want {
			t.Errorf("%s: the priority is %d, want %d", name, got, test.want)
		}
	}
}
