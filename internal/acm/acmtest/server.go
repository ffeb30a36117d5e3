// Package acmtest is a small AWS on loopback, for the real SDK to talk to. It does what the moto emulator cannot:
// denial, throttling, silence, paging and default filters, damaged exports, and ACM's own key encryption.
package acmtest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// T is the part of *testing.T that a Server uses.
type T interface {
	Errorf(format string, args ...any)
	Cleanup(func())
}

// Server serves ACM and STS for any number of accounts, which it tells apart by access key.
type Server struct {
	URL string

	t        T
	requests atomic.Int64
	// accounts holds each *Account under its access key ID and under its role's ARN.
	accounts sync.Map
	lastID   atomic.Int64
}

// Start runs a Server until the test ends.
func Start(t T) *Server {
	s := &Server{t: t}
	server := httptest.NewServer(s)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Env returns the environment that sends the SDK to endpoint, and hides every identity of the machine from it.
func Env(endpoint string) []string {
	var env []string
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			env = append(env, name+"=")
		}
	}
	return append(env, "AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"AWS_ENDPOINT_URL="+endpoint, "AWS_ENDPOINT_URL_ACM="+endpoint, "AWS_ENDPOINT_URL_STS="+endpoint, "AWS_MAX_ATTEMPTS=1")
}

// NewAccount returns an empty account.
func (s *Server) NewAccount() *Account {
	id := fmt.Sprintf("%012d", s.lastID.Add(1))
	a := &Account{
		AccessKeyID: "TEST" + id, SecretAccessKey: rand.Text(), RoleARN: "arn:aws:iam::" + id + ":role/reader",
		id: id, certificates: map[string]Certificate{}, faults: map[string]Fault{}, pageSize: tinyPage, quotas: map[string]*rate.Limiter{},
	}
	s.accounts.Store(a.AccessKeyID, a)
	s.accounts.Store(a.RoleARN, a)
	return a
}

// Requests is the number of requests so far, from anyone.
func (s *Server) Requests() int { return int(s.requests.Load()) }

var credentialScope = regexp.MustCompile(`Credential=([^/]*)/\d+/([^/]*)/`)

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	w.Header().Set("X-Amzn-Requestid", rand.Text())
	var call Call
	var owner string
	if scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		owner, call.Region = scope[1], scope[2]
	}
	var in request
	operation, isACM := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "CertificateManager.")
	refuse := refuseJSON
	if isACM {
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			s.t.Errorf("the request for %s does not decode: %v", operation, err)
		}
	} else {
		operation, owner, refuse = r.FormValue("Action"), r.FormValue("RoleArn"), refuseXML
	}
	call.Operation, call.ExternalID, call.Passphrase = operation, r.FormValue("ExternalId"), string(in.Passphrase)

	found, _ := s.accounts.Load(owner)
	account, ok := found.(*Account)
	if !ok {
		refuse(w, Fault{Status: http.StatusBadRequest, Code: "UnrecognizedClientException", Message: "The security token is invalid."})
		return
	}
	if !account.admit(call) {
		refuse(w, Throttling)
		return
	}
	for account.fault(operation).Hang {
		select {
		case <-r.Context().Done():
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
	if fault := account.fault(operation); fault.Status != 0 {
		refuse(w, fault)
		return
	}

	switch operation {
	case List:
		answer(w, account.list(in))
	case Describe, Get, Export:
		account.serve(w, call, in)
	case AssumeRole, WebIdentity:
		_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>`+
			`<SessionToken>session</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
			operation, account.AccessKeyID, account.SecretAccessKey, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	default:
		s.t.Errorf("AWS was asked for %q, which is not one of the read-only calls", operation)
		refuse(w, Fault{Status: http.StatusBadRequest, Code: "InvalidAction"})
	}
}

func answer[T any](w http.ResponseWriter, body T) {
	_ = json.NewEncoder(w).Encode(body) // it fails only if the caller has left
}

func refuseJSON(w http.ResponseWriter, fault Fault) {
	w.WriteHeader(fault.Status)
	if fault.Code == "" {
		_, _ = w.Write([]byte(fault.Message))
		return
	}
	answer(w, map[string]string{"__type": fault.Code, "message": fault.Message})
}

func refuseXML(w http.ResponseWriter, fault Fault) {
	w.WriteHeader(fault.Status)
	_, _ = fmt.Fprintf(w, `<ErrorResponse><Error><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>`, fault.Code, html.EscapeString(fault.Message))
}
