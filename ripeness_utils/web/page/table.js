// From the graph's outputs to the table that `ripeness grade` writes.

const ENDINGS = ["", "_low", "_high"]; // of an estimate of days, and of its interval

// A row per fruit, from left to right; or one that says why there is none.
function fruitRows(verdict, storage) {
  const centre = (k) => verdict.boxes[k][0] + verdict.boxes[k][2];
  const found = [...verdict.found.keys()].filter((k) => verdict.found[k]);
  found.sort((a, b) => centre(a) - centre(b));
  const tally = { status: grader.statuses[verdict.status], count: found.length };
  grader.grades.forEach((name, grade) => {
    tally[`n_${name}`] = found.filter((k) => verdict.grades[k] === grade).length;
  });
  if (!found.length) return [{ ...tally, reason: grader.reasons[verdict.status] }];
  return found.map((k) => ({ ...tally, ...fruitRow(verdict, k), ...daysOf(verdict, k, storage) }));
}

function fruitRow(verdict, k) {
  const [probabilities, grade] = [verdict.probabilities[k], verdict.grades[k]];
  const row = {
    fruit: grader.fruits[grader.fruits.length === 1 ? 0 : verdict.fruits[k]],
    grade: grader.grades[grade],
    score: probabilities.reduce((sum, p, place) => sum + p * place, 0),
    confidence: verdict.presence[k] * probabilities[grade],
    plausible: grader.grades.filter((_, place) => verdict.plausible[k][place]),
  };
  grader.grades.forEach((name, place) => (row[`p_${name}`] = probabilities[place]));
  if (grader.hasBoxes) Object.assign(row, { box: verdict.boxes[k], fruit_confidence: verdict.presence[k] });
  if (grader.hasPeel && verdict.peel) {
    const [l, a, b] = verdict.peel[k];
    const hue = ((Math.atan2(b, a) * 180) / Math.PI + 360) % 360;
    for (const [name, value] of Object.entries({ l, a, b, hue, chroma: Math.hypot(a, b) })) {
      row[`peel_${name}`] = Number(value.toFixed(1));
    }
  }
  return row;
}

function daysOf(verdict, k, storage) {
  const row = {};
  verdict.days?.[k][storage]?.forEach((days, event) => {
    if (days[0] < 0) return;
    ENDINGS.forEach((ending, end) => (row[`days_to_${grader.events[event]}${ending}`] = days[end]));
    row.storage = grader.storages[storage].key;
  });
  return row;
}

// The row of the median fruit, widened to the kinds, boxes and plausible grades of all.
function photoRow(rows) {
  if (rows.length === 1) return rows[0];
  const place = (grade) => grader.grades.indexOf(grade);
  const ordered = rows.toSorted((a, b) => place(a.grade) - place(b.grade) || a.score - b.score);
  const kinds = [...new Set(rows.map((row) => row.fruit))].sort();
  const middle = Object.entries(ordered[(rows.length - 1) >> 1]);
  const span = rows.flatMap((row) => row.plausible.map(place));
  const outermost = [Math.min, Math.min, Math.max, Math.max];
  return {
    ...Object.fromEntries(middle.filter(([name]) => kinds.length === 1 || !/^(days_to_|storage)/.test(name))),
    fruit: kinds.join("|"),
    plausible: grader.grades.slice(Math.min(...span), Math.max(...span) + 1),
    box: outermost.map((pick, edge) => pick(...rows.map((row) => row.box[edge]))),
  };
}

function csv(rows) {
  const lines = rows.map((row) => {
    const box = row.box?.map((edge) => edge.toFixed(3)).join(" ");
    const written = { ...row, box, plausible: row.plausible?.join("|") };
    return grader.columns.map((name) => written[name]);
  });
  const text = [grader.columns, ...lines].map((line) => `${line.map(field).join(",")}\n`).join("");
  return /[^\0-\x7f]/.test(text) ? `\ufeff${text}` : text; // or Excel garbles accents
}

// Text that a spreadsheet would run as a formula gets a leading apostrophe.
function field(value = "") {
  if (typeof value === "number") return Number(value.toFixed(3));
  const text = value.replace(/^[=+\-@\t\r]/, "'$&");
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
