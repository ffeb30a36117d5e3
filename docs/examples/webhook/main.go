// Command webhook is the server of docs/guides/first-webhook.md. It refuses an object
// that has no label "owner", and reads its certificate again for each handshake.
package main

import (
	"crypto/tls"
	"encoding/json"
	"log"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/docs/examples/tlsdir"
)

func main() {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /validate", validate)
	routes.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	server := &http.Server{
		Addr:              ":8443",
		Handler:           routes,
		ReadHeaderTimeout: 10 * time.Second,
		TLSConfig:         &tls.Config{GetCertificate: currentCertificate},
	}
	// An open connection outlives its certificate, so it would hide a fault from the guides'
	// checks. A server in production can keep its connections open.
	server.SetKeepAlivesEnabled(false)
	log.Fatal(server.ListenAndServeTLS("", ""))
}

func currentCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, err := tlsdir.KeyPair("/tls")
	if err != nil {
		return nil, err
	}
	log.Printf("presenting serial %x", pair.Leaf.SerialNumber)
	return pair, nil
}

func validate(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var object metav1.PartialObjectMetadata
	if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil || json.Unmarshal(review.Request.Object.Raw, &object) != nil {
		http.Error(w, "want an AdmissionReview with an object", http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: object.Labels["owner"] != ""}
	if !response.Allowed {
		response.Result = &metav1.Status{Message: `the label "owner" is missing`}
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response}); err != nil {
		log.Print(err)
	}
}
