package question

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bridle-scheduler/bridle/internal/api"
)

func put(t *testing.T, in *inbox, user string, count int) (questions []*unstructured.Unstructured) {
	for i := range count {
		q, err := api.Encode(api.NewQuestion(fmt.Sprint(user, i), api.QuestionSpec{Asker: authenticationv1.UserInfo{Username: user}}))
		if err != nil {
			t.Fatal(err)
		}
		trim(q)
		in.set(q)
		time.Sleep(time.Millisecond)
		questions = append(questions, q)
	}
	return questions
}

func takeAll(in *inbox) (names []string) {
	for e := in.take(); e != nil; e = in.take() {
		names = append(names, e.name)
	}
	return names
}

func TestAskersTakeTurnsAndAFlooderGetsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := newInbox()
		flood := put(t, in, "eve", maxPerAsker+1)
		put(t, in, "ann", 3)
		put(t, in, "bob", 1)
		if got, want := takeAll(in), []string{"ann0", "bob0", "ann1", "ann2"}; !slices.Equal(got, want) {
			t.Errorf("answered %v, want %v", got, want)
		}
		if expired, flooders := in.rubbish(); expired != nil || !slices.Equal(flooders, []string{"eve"}) {
			t.Errorf("would delete %v and all of %v, want all of eve", expired, flooders)
		}

		for _, q := range flood[1:] {
			in.remove(q)
		}
		if got := takeAll(in); !slices.Equal(got, []string{"eve0"}) {
			t.Errorf("answered %v once the flood had gone, want eve0", got)
		}
		time.Sleep(lifetime)
		expired, flooders := in.rubbish()
		if slices.Sort(expired); !slices.Equal(expired, []string{"ann0", "ann1", "ann2", "bob0", "eve0"}) || flooders != nil {
			t.Errorf("would delete %v and all of %v, want each question", expired, flooders)
		}
	})
}
