// How a correction's text is filled in, and how the server's messages are reworded.

import assert from "node:assert/strict";
import { test } from "node:test";
import { sentence } from "../../services/api/console/problems.js";
import { fillIn } from "../../services/api/console/wording.js";

/** Each mention is its words, its value then and, if it has changed, its value now. */
function draft(text, ...stated) {
  const mentions = stated.map(([words, observed], n) => ({ entity: `row:${n}`, field: "f", words, observed }));
  return fillIn({ text, mentions, depends_on: [] }, (target) => {
    const mention = stated[mentions.indexOf(target)];
    return mention.length > 2 ? { now: mention[2] } : undefined;
  });
}

test("new values take the place of the words that stated the old ones", () => {
  const cases = [
    [
      "Lives in Oslo, on Growth.",
      [
        ["Oslo", "Oslo", "Lima"],
        ["Growth", "Growth"],
      ],
      "Lives in Lima, on Growth.",
    ],
    ["Is new, and may renew.", [["new", "new", "on_hold"]], "Is on hold, and may renew."],
    ["Has 3 seats of 3.5 or 1,300.", [["3 seats", 3, 12]], "Has 12 seats of 3.5 or 1,300."],
    ["Owes $1,204 now.", [["$1,204", 1204, 98000]], "Owes $98,000 now."],
    ["In Osaka; osaka is home.", [["Osaka", "Osaka", "Nara"]], "In Nara; Nara is home."],
    ["東京に住む", [["東京", "東京", "大阪"]], "大阪に住む"],
    ["Uses C++ (x).", [["C++ (x)", "C++ (x)", "$& more"]], "Uses $& more."],
  ];
  for (const [text, stated, expected] of cases) assert.equal(draft(text, ...stated).text, expected);
});

test("what takes judgement is left as it is, and named", () => {
  const cases = [
    ["Paid $49.99.", ["$49.99", 4999, 5999]],
    ["Has 25 seats, and 25 days to pay.", ["25", 25, 40]],
    ["Write to [removed].", ["[removed]", "x"]],
    ["Is inactive.", ["inactive", false, true]],
    ["Lives in Oslo.", ["Oslo", "Oslo", null]],
    ["Lived in Oslo.", ["Oslo", "Oslo", undefined]],
    ["A16 is pending and A17 is pending.", ["pending", "pending", "shipped"], ["pending", "pending"]],
  ];
  for (const [text, ...stated] of cases) {
    const { text: filled, left } = draft(text, ...stated);
    assert.equal(filled, text);
    assert.equal(left[0], stated[0][0]);
  }
});

test("a declared value is filled in where the text spells it", () => {
  const depends_on = [{ entity: "account:a", field: "plan", observed: "Growth" }];
  const { text } = fillIn({ text: "On growth, not outgrowth.", depends_on }, () => ({ now: "Scale" }));
  assert.equal(text, "On Scale, not outgrowth.");
});

test("a server's message loses its rule numbers, and keeps the case of names", () => {
  assert.equal(sentence("there is no value to pin (M2)"), "There is no value to pin.");
  assert.equal(sentence("F6: the feed never extends it"), "The feed never extends it.");
  assert.equal(sentence("public.orders is not published"), "public.orders is not published.");
});
