package main

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

func testRows(t *testing.T) []row {
	t.Helper()
	o, err := parseOptions(nil)
	if err != nil {
		t.Fatal(err)
	}
	ours := samples{
		issueTime:    {{value: 50}, {value: 8}, {value: 10}},
		issuePeak:    {{value: 75.04}},
		firstAnswer:  {{value: 1234.5}},
		writesEach:   {{value: 2.04}},
		renewalCalls: {{value: 0, of: 4228}},
	}
	theirs := samples{issueTime: {{value: 90}}, issuePeak: {{value: 300}}, idleMemory: {{value: 165}}, renewalCalls: {{value: 31, of: 1314}}}
	return compare(figures(o), ours, theirs)
}

func TestTableJudgesUnroundedMedians(t *testing.T) {
	want := `| Work | certlet | peer | Ratio | Target |
|---|--:|--:|--:|---|
| 1,000 Certificates until Ready | 10 s | 90 s | 9.0× | ratio of 9×: met |
| API writes per certificate | 2.0 |  |  | at most 2: **missed** |
| Peak memory over the 1,000 | 75.0 MiB | 300 MiB | 4.0× | ratio of 4×: **missed** |
| From apply to the webhook's first answer | 1,235 ms |  |  |  |
| Failed calls in 20 self-signed renewals | 0 of 4,228 | 31 of 1,314 |  | at most 0: met |
`
	if got := table(testRows(t), "peer"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestChartDrawsEachPairToScale(t *testing.T) {
	var svg struct {
		Bars []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(chart(testRows(t))), &svg); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, bar := range svg.Bars {
		got = append(got, bar.Width)
	}
	if want := []string{"100%", "55", "500", "125", "500"}; !slices.Equal(got, want) {
		t.Errorf("the widths are %v, want %v", got, want)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for arg, want := range map[string]string{"-workloads=issue,isue": `"isue"`, "-runs=0": "at least 1", "issue": `"issue"`} {
		if _, err := parseOptions([]string{arg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", arg, err, want)
		}
	}
}
