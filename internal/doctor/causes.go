package doctor

import (
	"cmp"
	"slices"
)

// A Cause is one thing to repair, however many objects suffer from it.
type Cause struct {
	// Status is the worst among its findings.
	Status Status
	// Lead is the finding that explains the cause best.
	Lead Symptom
	// Others has the worst finding of each further object, the worst first.
	Others []Symptom
}

// A Symptom is a finding, and the object that has it.
type Symptom struct {
	Object Object
	Finding
}

// Causes groups the findings that have one source, or that say the same. The worst cause comes last.
func (r Report) Causes() []Cause {
	type identity struct {
		source     Object
		reason     Reason
		cause, fix string
	}
	var groups [][]Symptom
	index := map[identity]int{}
	for _, result := range r.Results {
		for _, f := range result.Findings {
			id := identity{source: f.Source}
			if f.Source == (Object{}) {
				id = identity{reason: f.Reason, cause: f.Cause, fix: f.Fix}
			}
			if _, known := index[id]; !known {
				index[id], groups = len(groups), append(groups, nil)
			}
			groups[index[id]] = append(groups[index[id]], Symptom{result.Object(), f})
		}
	}
	causes := make([]Cause, len(groups))
	for i, group := range groups {
		causes[i] = causeOf(group)
	}
	slices.SortStableFunc(causes, func(a, b Cause) int { return a.Status.rank() - b.Status.rank() })
	return causes
}

func causeOf(symptoms []Symptom) Cause {
	slices.SortStableFunc(symptoms, func(a, b Symptom) int { return b.Status.rank() - a.Status.rank() })
	atSource := slices.IndexFunc(symptoms, func(s Symptom) bool { return s.Object == s.Source })
	cause := Cause{Status: symptoms[0].Status, Lead: symptoms[max(atSource, 0)]}
	seen := map[Object]bool{cause.Lead.Object: true}
	for _, s := range symptoms {
		if !seen[s.Object] {
			seen[s.Object], cause.Others = true, append(cause.Others, s)
		}
	}
	return cause
}

// traceSources follows each finding's source to the end: from a webhook to its Certificate, say,
// and from there to the issuer.
func traceSources(results []Result) {
	next := map[Object]Object{}
	for _, r := range results {
		// A target is nothing's source, and any other object's findings have one source at most.
		for _, f := range r.Findings {
			if f.Source != (Object{}) {
				next[r.Object()] = f.Source
			}
		}
	}
	for _, r := range results {
		for i := range r.Findings {
			r.Findings[i].Source = lastSource(r.Findings[i].Source, next)
		}
	}
}

// lastSource picks one object of a cycle, the same from wherever it starts: an issuer may wait for
// a Certificate that names that issuer.
func lastSource(source Object, next map[Object]Object) Object {
	var path []Object
	for ; next[source] != (Object{}); source = next[source] {
		if i := slices.Index(path, source); i >= 0 {
			return slices.MinFunc(path[i:], func(a, b Object) int { return cmp.Compare(a.String(), b.String()) })
		}
		path = append(path, source)
	}
	return source
}
