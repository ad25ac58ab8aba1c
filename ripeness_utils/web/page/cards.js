// One photo's card. Names are appended as text, and never read as HTML.

const FEW = 5; // fruit; more get only their numbers on the picture, and a list that is folded

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

function coloured(node, grade) {
  node.style.setProperty("--grade", grader.colours[grader.grades.indexOf(grade)]);
  return node;
}

// No grader is ever wholly sure.
const percent = (share) => `${Math.min(Math.round(100 * share), 99)}%`;

function cardOf({ name, picture, fruit: named }, rows, storage) {
  const fruit = rows.filter((row) => row.status === "graded");
  const text = element("div", "text", element("p", "name", name));
  if (!fruit.length) text.append(...refusal(rows[0], named >= 0));
  else text.append(...(fruit.length === 1 ? oneFruit(fruit[0]) : manyFruit(fruit)));
  if (grader.storages.length && fruit.some((row) => !row.storage)) {
    text.append(element("p", "quiet", whyNoDays(fruit, storage)));
  }
  return element("article", "card", picture && figureOf(picture, name, fruit), text);
}

function figureOf(picture, name, fruit) {
  const image = Object.assign(new Image(), { src: picture.url, alt: `The photo ${name}` });
  const figure = element("figure", fruit.length > FEW ? "crowded" : "", image);
  figure.style.setProperty("--aspect", picture.aspect);
  fruit.forEach((row, k) => {
    if (!row.box) return;
    const words = fruit.length === 1 ? row.grade : `${k + 1}${fruit.length > FEW ? "" : ` ${row.grade}`}`;
    const box = coloured(element("span", "box", element("span", "", words)), row.grade);
    const [left, top, right, bottom] = row.box.map((edge) => 100 * edge);
    box.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
    box.classList.toggle("labelled-above", top > 8 && fruit.length <= FEW);
    box.ariaHidden = true;
    figure.append(box);
  });
  return figure;
}

function refusal({ status, reason }, isNamed) {
  const advice = `It knows ${grader.fruits.join(" and ")}. If this is one, show all of it, large and
    in good light${isNamed ? "" : ", or name it under “Fruit”"}.`;
  return [
    element("h2", "", status === "unreadable" ? "Cannot be read" : "No grade"),
    element("p", "", `${reason[0].toUpperCase()}${reason.slice(1)}.`),
    ...(status === "no_fruit" ? [element("p", "quiet", advice)] : []),
  ];
}

function oneFruit(row) {
  const heading = element("h2", "grade", row.grade, element("span", "quiet", ` ${row.fruit ?? ""}`));
  return [coloured(heading, row.grade), ...detailsOf(row)];
}

function manyFruit(fruit) {
  const counts = grader.grades
    .filter((grade) => fruit[0][`n_${grade}`])
    .map((grade) => coloured(element("li", "grade", `${fruit[0][`n_${grade}`]} ${grade}`), grade));
  const each = fruit.map((row, k) => {
    const name = coloured(element("span", "grade", `${row.grade} ${row.fruit}`), row.grade);
    const sure = element("span", "quiet", `${percent(row.confidence)} sure`);
    return element("details", "", element("summary", "", `${k + 1}. `, name, sure), ...detailsOf(row).slice(1));
  });
  const more = fruit.length === grader.mostFruit ? " or more" : "";
  const list = fruit.length > FEW ? [element("details", "", element("summary", "", "Each fruit"), ...each)] : each;
  return [element("h2", "", `${fruit.length}${more} fruit`), element("ul", "counts", ...counts), ...list];
}

function detailsOf(row) {
  const bars = grader.grades.map((grade) => {
    const bar = coloured(element("span", "bar"), grade);
    bar.style.setProperty("--share", `${100 * row[`p_${grade}`]}%`);
    return element("li", "", element("span", "", grade), bar, element("span", "", percent(row[`p_${grade}`])));
  });
  const days = grader.events
    .filter((event) => `days_to_${event}` in row)
    .map((event) => {
      const [usual, low, high] = ENDINGS.map((ending) => row[`days_to_${event}${ending}`]);
      const range = low === high ? "" : ` (${low} to ${high})`;
      return element("p", "", `Days to ${event}: `, element("strong", "", `${usual}`), range);
    });
  const doubt = row.fruit_confidence < 0.9 && `${percent(row.fruit_confidence)} sure that it is a ${row.fruit}. If it is:`;
  return [
    element("p", "", `${percent(row.confidence)} sure`),
    element("p", "", "Plausible: ", element("strong", "", row.plausible.join(" or "))),
    ...days,
    ...(doubt ? [element("p", "quiet", doubt)] : []),
    element("ul", "bars", ...bars),
  ];
}

function whyNoDays(fruit, storage) {
  if (!fruit.some((row) => !row.storage && grader.daysFruits.includes(row.fruit))) {
    return `Days are known only for ${grader.daysFruits.join(" and ")}.`;
  }
  if (storage < 0) return "For the days left, choose a storage.";
  return "No days: no fruit like this was followed in this storage.";
}
