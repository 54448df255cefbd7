//! Drawn filters, against a plain reading of them.

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};

use super::{LIST, SEARCH, add, texts, world};

const COUNT: usize = 24;

/// A filter, and for each memory whether it matches.
fn draw(rng: &mut Rng, depth: usize) -> (Value, Vec<bool>) {
    let pick = rng.usize(..3);
    let test = |filter: Value, matches: &dyn Fn(usize) -> bool| (filter, (0..COUNT).map(matches).collect());
    match rng.usize(if depth == 0 { 0..7 } else { 0..12 }) {
        0 => test(json!({ "user_id": format!("u{pick}") }), &|n| n % 3 == pick),
        1 => test(json!({ "user_id": { "in": ["u0", format!("u{pick}")] } }), &|n| n % 3 == 0 || n % 3 == pick),
        2 => test(json!({ "agent_id": "*" }), &|n| n % 4 < 2),
        3 => test(json!({ "agent_id": { "ne": format!("a{pick}") } }), &|n| n % 4 != pick || n % 4 >= 2),
        4 => test(json!({ "metadata": { "size": { "gte": pick * 5 } } }), &|n| n >= pick * 5),
        5 => test(json!({ "metadata": { "tags": format!("t{pick}") } }), &|n| n % 2 == pick),
        6 => test(json!({ "created_at": { "gt": "2020-01-01", "lt": "2200-01-01" } }), &|_| true),
        _ => {
            let ((one, a), (other, b)) = (draw(rng, depth - 1), draw(rng, depth - 1));
            match pick {
                0 => test(json!({ "AND": [one, other] }), &|n| a[n] && b[n]),
                1 => test(json!({ "OR": [one, other] }), &|n| a[n] || b[n]),
                _ => test(json!({ "NOT": [one, other] }), &|n| !a[n] && !b[n]),
            }
        }
    }
}

#[tokio::test]
async fn lists_and_searches_give_just_what_the_filter_says() -> Result<()> {
    let world = world().await?;
    let text = |n: usize| format!("Note {n:02}.");
    for n in 0..COUNT {
        let agent = (n % 4 < 2).then(|| format!("a{}", n % 4));
        let metadata = json!({ "size": n, "tags": ["all", format!("t{}", n % 2)] });
        add(&world.api, &text(n), json!({ "user_id": format!("u{}", n % 3), "agent_id": agent, "metadata": metadata }))
            .await?;
    }
    let mut rng = Rng::with_seed(5);
    for _ in 0..80 {
        let (filter, matches) = draw(&mut rng, 3);
        let filters =
            if filter.to_string().contains("_id") { filter } else { json!({ "AND": [filter], "user_id": "*" }) };
        let expected: Vec<_> = (0..COUNT).filter(|n| matches[*n]).map(text).collect();
        assert_eq!(texts(&world.api.post(LIST, json!({ "filters": filters })).await?), expected, "{filters}");
        let hits = world.api.post(SEARCH, json!({ "query": "note", "filters": filters, "top_k": 100 })).await?;
        assert_eq!(texts(&hits), expected, "{filters}");
    }

    // A narrow filter is applied before the best are chosen.
    let narrow = json!({ "user_id": "u0", "metadata": { "size": 0 } });
    assert_eq!(
        texts(&world.api.post(SEARCH, json!({ "query": "note 21", "filters": narrow, "top_k": 1 })).await?),
        [text(0)]
    );
    let page = world.api.post(&format!("{LIST}?page=2&page_size=3"), json!({ "filters": { "user_id": "u0" } })).await?;
    assert_eq!((texts(&page), &page["count"]), (vec!["Note 06.", "Note 09.", "Note 12."], &json!(8)));
    assert_eq!(page["next"], format!("{LIST}?page=3&page_size=3"));
    let long = json!({ "query": "é ".repeat(5000) + "21", "filters": { "user_id": "u0" } });
    assert_eq!(texts(&world.api.post(SEARCH, long).await?), [text(21)]);
    Ok(())
}
