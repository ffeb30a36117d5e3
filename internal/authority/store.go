package authority

import (
	"bytes"
	"context"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

// Store reads and writes the CA Secrets of certlet's issuers.
type Store struct {
	Cluster *kube.Cluster
	// Namespace is certlet's own, which holds the cluster issuers' CA Secrets.
	Namespace string

	states kube.Parsed[State]
}

// EnsureDefault creates the default issuer, a cluster-scoped object, unless it exists.
func (s *Store) EnsureDefault(ctx context.Context) error {
	key := client.ObjectKey{Name: issuerref.Default.Name}
	if err := s.Cluster.Get(ctx, key, NewIssuer(key), client.UnsafeDisableDeepCopy); !apierrors.IsNotFound(err) {
		return err
	}
	return client.IgnoreAlreadyExists(s.Cluster.Create(ctx, NewDefault()))
}

// Open returns the issuer that ref names from namespace and its CA, or a Problem.
func (s *Store) Open(ctx context.Context, namespace string, ref cmmeta.IssuerReference) (Issuer, State, error) {
	key := client.ObjectKey{Name: ref.Name}
	switch ref.Kind {
	case "", certletv1.IssuerKind:
		key.Namespace = namespace
	case certletv1.ClusterIssuerKind:
	default:
		return nil, State{}, problem.New("IssuerNotFound", "Group %s has no kind %q; set issuerRef.kind to %s or %s",
			certletv1.Group, ref.Kind, certletv1.IssuerKind, certletv1.ClusterIssuerKind)
	}
	issuer := NewIssuer(key)
	switch err := s.Cluster.Get(ctx, key, issuer); {
	case apierrors.IsNotFound(err) && ref == issuerref.Default:
		return nil, State{}, starting(issuer) // EnsureDefault has created it, and the cache is behind
	case apierrors.IsNotFound(err):
		return nil, State{}, problem.New("IssuerNotFound", "%s does not exist; create it, or correct the reference to it", Describe(issuer))
	case err != nil:
		return nil, State{}, err
	}
	secret, state, err := s.Read(ctx, issuer)
	if err == nil && secret == nil {
		err = starting(issuer)
	}
	return issuer, state, err
}

func starting(issuer Issuer) error {
	return problem.New("IssuerStarting", "%s has no CA yet; if that lasts, see its status", Describe(issuer))
}

// Read returns the issuer's CA Secret, or nil if there is none, and the CA in it.
// A Secret that holds no usable CA comes with a Problem.
func (s *Store) Read(ctx context.Context, issuer Issuer) (*corev1.Secret, State, error) {
	secret, err := s.Cluster.Secrets.Get(ctx, s.SecretKey(issuer))
	if secret == nil {
		s.states.Forget(s.SecretKey(issuer))
		return nil, State{}, err
	}
	state, err := s.states.Of(secret, func() (State, error) { return decodeState(secret.Data[stateKey]) })
	if err != nil {
		return secret, State{}, problem.New("InvalidCASecret", "CA Secret %s/%s cannot be used: %v. Restore it from a backup, or delete it to start a new CA",
			secret.Namespace, secret.Name, err)
	}
	return secret, state, nil
}

// Write stores state over the Secret that Read returned, unless nothing would change.
func (s *Store) Write(ctx context.Context, issuer Issuer, state State, current *corev1.Secret) (wrote bool, err error) {
	data, err := state.encode()
	if err != nil {
		return false, err
	}
	announcement := state.announcement().Annotation()
	if current != nil && bytes.Equal(current.Data[stateKey], data) && current.Annotations[certletv1.AnnouncementAnnotation] == announcement {
		return false, nil
	}
	key := s.SecretKey(issuer)
	desired := corev1ac.Secret(key.Name, key.Namespace).
		WithType(certletv1.AuthoritySecretType).
		WithLabels(map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy}).
		WithData(map[string][]byte{stateKey: data})
	if announcement != "" || current != nil && current.Annotations[certletv1.AnnouncementAnnotation] != "" {
		// Left out of the apply, a value that another writer has set would stay.
		desired.WithAnnotations(map[string]string{certletv1.AnnouncementAnnotation: announcement})
	}
	_, err = s.Cluster.Secrets.Apply(ctx, kube.FieldManager, desired, current)
	return err == nil, err
}
