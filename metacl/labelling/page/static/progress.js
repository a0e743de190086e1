// The side column: the classes' counts, and the estimate of the accuracy.

import { barItem, byId, counted, element, fill, number, percent, setText } from "./dom.js";
import { hasSeveral, onState } from "./server.js";

const CLASSES_SHOWN = 7;
const TRENDS = {
  rising: "More labels still help.",
  flat: "The later half of your labels added little.",
  unclear: "Too few random rows to say if more labels help.",
};

function drawCounts({ classes, labelled, labelled_elsewhere, rows, none, skipped }) {
  const largest = [...classes].sort((a, b) => b.count - a.count).slice(0, CLASSES_SHOWN);
  const most = largest[0]?.count || 1;
  setText("labelled", number(labelled));
  setText("of-rows", `of ${counted(rows, "row")}`);
  const elsewhere = `and ${counted(labelled_elsewhere, "example")} from outside this file`;
  setText("elsewhere", labelled_elsewhere ? elsewhere : "");
  fill("counts", largest, () =>
    largest.map(({ name, count }) => barItem(name, count / most, number(count))),
  );
  const more = classes.length - largest.length;
  const others = [
    more && counted(more, "more class", "more classes"),
    none && `${number(none)} none of these`,
    skipped && `${number(skipped)} skipped`,
  ];
  setText("others", others.filter(Boolean).join(" · "));
}

function drawCurve(curve) {
  const [left, right, floor, height] = [16, 244, 66, 52];
  const points = curve.map(([labels, accuracy], at) => {
    const x = left + (at * (right - left)) / (curve.length - 1);
    return { x, y: floor - height * accuracy, labels, accuracy };
  });
  const line = points.map(({ x, y }) => `${x},${y}`).join(" ");
  return [
    element("polygon", { points: `${left},${floor} ${line} ${right},${floor}` }),
    element("polyline", { points: line }),
    ...points.flatMap(({ x, y, labels, accuracy }, at) => [
      element("circle", { cx: x, cy: y, r: 3 }),
      element("text", { x, y: y - 7 }, percent(accuracy)),
      element("text", { x, y: 81 }, at === 1 ? counted(labels, "label") : number(labels)),
    ]),
  ];
}

function drawEstimate({ estimate, tested, fewest_tested }) {
  byId("estimate").hidden = !estimate;
  Object.assign(byId("until-estimate"), { hidden: Boolean(estimate), max: fewest_tested, value: tested });
  if (!estimate) {
    const left = counted(Math.max(1, fewest_tested - tested), "more random row");
    return setText("basis", `Some rows are drawn at random, to test on. It needs ${left}.`);
  }
  const { accuracy, low, high, curve, trend } = estimate;
  const right = hasSeveral() ? "one of a row's labels" : "right";
  setText("accuracy", percent(accuracy));
  setText("interval", `likely ${percent(low)} to ${percent(high)}`);
  setText("trend", TRENDS[trend]);
  setText(
    "basis",
    `How often this page's first guess is ${right}, on ${counted(tested, "random row")}, ` +
      "each guessed without its own label.",
  );
  byId("trend").dataset.trend = trend;
  const inWords = curve.map(([labels, share]) => `${percent(share)} with ${counted(labels, "label")}`);
  byId("curve").setAttribute("aria-label", inWords.join(", "));
  fill("curve", curve, () => drawCurve(curve));
}

onState(drawCounts);
onState(drawEstimate);
