package main

import (
	"crypto/rand"
	"debug/buildinfo"
	"fmt"
	"os"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// measureSize counts a module once, however many of the programs link it.
func (c *contender) measureSize(t harness.T) {
	if len(c.programs) == 0 {
		return
	}
	var size int64
	modules := sets.New[string]()
	for _, program := range c.programs {
		file, err := os.Stat(program)
		harness.Must(t, err)
		size += file.Size()
		info, err := buildinfo.ReadFile(program)
		harness.Must(t, err)
		for _, module := range info.Deps {
			modules.Insert(module.Path)
		}
	}
	c.record(t, binarySize, sample{value: float64(size) / 1e6})
	c.record(t, moduleCount, sample{value: float64(modules.Len())})
}

func (s *stage) measureMemory(t harness.T, id figureID) {
	if len(s.processes) > 0 {
		s.record(t, id, s.memoryAtRest(t))
	}
}

func (s *stage) memoryAtRest(t harness.T) float64 {
	time.Sleep(s.rest)
	return resident(t, residentNow, s.processes...)
}

// crowd fills the cluster with what concerns neither contender.
func (s *stage) crowd(t harness.T) {
	namespace := s.Namespace(t)
	payload := make([]byte, 20<<10)
	_, _ = rand.Read(payload) // never fails
	s.createAll(t, s.secrets, func(i int) client.Object {
		return &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("release-", i)},
			Data:       map[string][]byte{"release": payload},
		}
	})
	s.createAll(t, s.crds, largeCRD)
}

// measureUnused compares certlet in an empty cluster with a new process beside objects of the
// kinds that only its optional features read.
func (s *stage) measureUnused(t harness.T) {
	alone := s.memoryAtRest(t)
	s.installation.stop(t)
	namespace := s.Namespace(t)
	labels := func() map[string]string { return map[string]string{"app": "unrelated"} } // a create writes to its object
	s.Create(t, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}})
	pod := func() corev1.PodSpec {
		return corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}
	}
	name := func(i int) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("unrelated-", i)}
	}
	s.createAll(t, s.unrelated, func(i int) client.Object { return &corev1.Pod{ObjectMeta: name(i), Spec: pod()} })
	s.createAll(t, s.unrelated, func(i int) client.Object {
		return &appsv1.Deployment{ObjectMeta: name(i), Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels()},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels()}, Spec: pod()},
		}}
	})
	s.createAll(t, s.unrelated, func(i int) client.Object {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name(i).Name}}
	})
	s.start(t)
	s.record(t, unusedMemory, s.memoryAtRest(t)-alone)
}

// largeCRD has 1,000 described fields, which is 240 kB as JSON.
func largeCRD(i int) client.Object {
	fields := map[string]apiextensionsv1.JSONSchemaProps{}
	for field := range 1000 {
		fields[fmt.Sprint("field", field)] = apiextensionsv1.JSONSchemaProps{Type: "string", Description: strings.Repeat("A setting.", 20)}
	}
	group := fmt.Sprintf("operator%d.example.com", i)
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "widgets." + group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group,
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Widget", Plural: "widgets"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", Properties: fields}},
			}},
		},
	}
}
