package authority

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

var testNow = time.Date(2041, 3, 7, 11, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func clusterIssuer() Issuer {
	return &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
}
