package main

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// review is the part of an AdmissionReview that is needed. Kubernetes' own types
// would make the image ten times slower to build.
type review struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Request    *struct {
		UID string `json:"uid"`
	} `json:"request,omitempty"`
	Response *response `json:"response,omitempty"`
}

type response struct {
	UID       string `json:"uid"`
	Allowed   bool   `json:"allowed"`
	PatchType string `json:"patchType,omitempty"`
	Patch     []byte `json:"patch,omitempty"`
}

// webhook admits everything. At /mutate it also writes the serial number of its
// certificate into the object, so that the caller can tell what answered.
func webhook(current source) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /validate", admit(func() ([]byte, error) { return nil, nil }))
	routes.HandleFunc("POST /mutate", admit(func() ([]byte, error) {
		held, err := current()
		if err != nil {
			return nil, err
		}
		return fmt.Appendf(nil, `[{"op": "add", "path": "/data", "value": {"serial": "%s"}}]`, held.pair.Leaf.SerialNumber), nil
	}))
	return routes
}

// admit allows a request, with a JSON patch if patch returns one.
func admit(patch func() ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in review
		err := json.NewDecoder(r.Body).Decode(&in)
		if err != nil || in.Request == nil {
			http.Error(w, "want an AdmissionReview", http.StatusBadRequest)
			return
		}
		answer := &response{UID: in.Request.UID, Allowed: true}
		if answer.Patch, err = patch(); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		if answer.Patch != nil {
			answer.PatchType = "JSONPatch"
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review{APIVersion: in.APIVersion, Kind: in.Kind, Response: answer}) // the caller reports a broken connection
	}
}
