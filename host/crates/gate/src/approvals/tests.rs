use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::*;
use crate::clock::WorkClock;
use crate::testing::{RUN, run, store};

/// One process's view of a run.
struct Process {
    approvals: Approvals,
    permits: Permits,
    reporter: Reporter,
}

impl Process {
    async fn start(store: &Arc<dyn Store>, attendance: Attendance) -> (Self, UnboundedReceiver<Event>) {
        let known = store.interactions(&RUN.into()).await.unwrap();
        let (events, receiver) = unbounded_channel();
        let process = Self {
            approvals: Approvals::new(&run(), store.clone(), attendance, known, Rules::default()),
            permits: Permits::new(None, None, WorkClock::new(None, Duration::ZERO).into()),
            reporter: Reporter { events, run_id: RUN.into(), child: None },
        };
        (process, receiver)
    }

    /// `None` if nobody can be asked.
    async fn ask(&self, seq: u32, content: &str, scope: Option<&str>) -> Result<Option<Answer>, Termination> {
        let interaction = Interaction {
            id: InteractionId::generate(),
            kind: InteractionKind::Permission,
            question: content.into(),
            options: Vec::new(),
            detail: None,
            format: Default::default(),
            cause: None,
            scope: scope.map(Into::into),
            rule: None,
            agent: "agent".into(),
            description: String::new(),
            asker_run_id: RUN.into(),
        };
        let position = CallPosition { seq, ..Default::default() };
        let asked =
            StoredInteraction { interaction, position, fingerprint: Digest::of(content), answer: None };
        let asking = self.approvals.ask(asked, Moment::BeforeWork, &self.permits, &self.reporter);
        Ok(match asking.await? {
            Response::Given(answer) => Some(answer),
            Response::Unattended => None,
        })
    }
}

async fn asked(events: &mut UnboundedReceiver<Event>) -> InteractionId {
    let EventKind::Interaction { interaction } = events.recv().await.unwrap().kind else {
        panic!("another event")
    };
    interaction.id
}

fn by_ann(answer: Answer) -> StoredAnswer {
    StoredAnswer { answer, by: "ann".into(), reason: None }
}

#[tokio::test(start_paused = true)]
async fn an_approval_holds_for_one_call_and_one_content_and_a_rejection_for_any_content() {
    for seed in 0..25 {
        let (store, _folder) = store();
        let mut random = fastrand::Rng::with_seed(seed);
        let mut given = Vec::<(u32, &str, Answer)>::new();
        for _ in 0..20 {
            let (process, _events) = Process::start(&store, Attendance::Away).await;
            let seq = random.u32(..4);
            let content = ["a", "b", "c"][random.usize(..3)];
            let applies = |(at, of, answer): &&(u32, &str, Answer)| {
                *at == seq && (*of == content || *answer == Answer::Reject)
            };
            let expected = given.iter().find(applies).map(|(.., answer)| Some(answer.clone()));
            assert_eq!(
                process.ask(seq, content, None).await,
                expected.clone().ok_or(Termination::Waiting),
                "seed {seed}"
            );

            let open = process.approvals.close();
            assert_eq!(open.len(), usize::from(expected.is_none()));
            if let Some(open) = open.first().filter(|_| random.bool()) {
                let answer = if random.u8(..4) == 0 { Answer::Reject } else { Answer::Approve };
                assert!(store.decide(&open.id, by_ann(answer.clone())).await.unwrap());
                given.push((seq, content, answer));
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_rejection_that_belongs_to_no_call_holds_only_for_its_content() {
    let (store, _folder) = store();
    let (process, mut events) = Process::start(&store, Attendance::Away).await;
    assert_eq!(process.ask(BEFORE_ANY_CALL.seq, "a", None).await, Err(Termination::Waiting));
    assert!(store.decide(&asked(&mut events).await, by_ann(Answer::Reject)).await.unwrap());
    let (process, _events) = Process::start(&store, Attendance::Away).await;
    assert_eq!(process.ask(BEFORE_ANY_CALL.seq, "a", None).await, Ok(Some(Answer::Reject)));
    assert_eq!(process.ask(BEFORE_ANY_CALL.seq, "b", None).await, Err(Termination::Waiting));
}

#[tokio::test]
async fn an_open_question_keeps_its_id_until_its_content_changes() {
    let (store, _folder) = store();
    let mut ids = Vec::new();
    for content in ["a", "a", "b"] {
        let (process, mut events) = Process::start(&store, Attendance::Away).await;
        assert_eq!(process.ask(0, content, None).await, Err(Termination::Waiting));
        ids.push(asked(&mut events).await);
    }
    assert!(ids[0] == ids[1] && ids[1] != ids[2]);
    assert_eq!(store.interactions(&RUN.into()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn an_unattended_run_stores_no_question() {
    let (store, _folder) = store();
    for (attendance, result, stored) in
        [(Attendance::Unattended, Ok(None), 0), (Attendance::Away, Err(Termination::Waiting), 1)]
    {
        assert_eq!(Process::start(&store, attendance).await.0.ask(0, "a", None).await, result);
        assert_eq!(store.interactions(&RUN.into()).await.unwrap().len(), stored);
    }
}

#[tokio::test]
async fn a_person_who_is_present_answers_in_place_once_and_with_the_right_kind() {
    let (store, _folder) = store();
    let (process, mut events) = Process::start(&store, Attendance::Present).await;
    let answering = async {
        let id = asked(&mut events).await;
        let answers = [Answer::Text("yes".into()), Answer::ApproveAll, Answer::Approve, Answer::Reject];
        assert!(!process.approvals.answer(&InteractionId::generate(), Answer::Approve));
        answers.map(|answer| process.approvals.answer(&id, answer))
    };
    let (answer, taken) = tokio::join!(process.ask(0, "a", None), answering);
    assert_eq!(answer, Ok(Some(Answer::Approve)));
    assert_eq!(taken, [false, false, true, false]);
}

#[tokio::test]
async fn a_person_who_leaves_makes_the_run_wait() {
    let (store, _folder) = store();
    let (process, mut events) = Process::start(&store, Attendance::Present).await;
    let leaving = async {
        let id = asked(&mut events).await;
        process.approvals.leave();
        id
    };
    let (answer, id) = tokio::join!(process.ask(0, "a", None), leaving);
    assert_eq!(answer, Err(Termination::Waiting));
    assert_eq!(process.approvals.close()[0].id, id);
}

#[tokio::test]
async fn approving_all_covers_every_file_change_but_in_other_scopes_only_the_same_content() {
    for (scope, covers_others) in [(Approval::FILE_CHANGES, true), ("this command", false)] {
        let (store, _folder) = store();
        let (process, mut events) = Process::start(&store, Attendance::Present).await;
        let answering = async { process.approvals.answer(&asked(&mut events).await, Answer::ApproveAll) };
        assert!(tokio::join!(process.ask(0, "a", Some(scope)), answering).1);
        assert!(process.approvals.always_allows(scope, &Digest::of("a")));
        assert_eq!(process.approvals.always_allows(scope, &Digest::of("b")), covers_others);
        assert!(!process.approvals.always_allows("another scope", &Digest::of("a")));
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_waits_in_place_for_as_long_as_another_works() {
    let (store, _folder) = store();
    let (process, mut events) = Process::start(&store, Attendance::Away).await;
    let sibling = process.permits.workload.enter();
    let answering = async {
        let id = asked(&mut events).await;
        tokio::time::sleep(Duration::from_secs(90)).await;
        store.decide(&id, by_ann(Answer::Approve)).await.unwrap();
        process.approvals.collect_answers().await;
    };
    assert_eq!(tokio::join!(process.ask(0, "a", None), answering).0, Ok(Some(Answer::Approve)));
    assert_eq!(tokio::join!(process.ask(1, "b", None), async { drop(sibling) }).0, Err(Termination::Waiting));
}

#[tokio::test]
async fn an_answer_at_the_terminal_gives_way_to_an_earlier_one_from_elsewhere() {
    let (store, _folder) = store();
    let (process, mut events) = Process::start(&store, Attendance::Present).await;
    let answering = async {
        let id = asked(&mut events).await;
        store.decide(&id, by_ann(Answer::Reject)).await.unwrap();
        process.approvals.answer(&id, Answer::Approve);
    };
    assert_eq!(tokio::join!(process.ask(0, "a", None), answering).0, Ok(Some(Answer::Reject)));
}
