// The page: it takes photos, has the worker grade them one at a time, and shows them.

const $ = (selector) => document.querySelector(selector);
const worker = new Worker(URL.createObjectURL(new Blob([$("#worker").text], { type: "text/javascript" })));
const photos = []; // in the order that they came
let [lastButOne, last] = [Promise.resolve(), Promise.resolve()]; // of the gradings that are queued
let latest = []; // those that came last, all at once
let waiting = 0;

function ask(task, input) {
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => ("error" in data ? reject(new Error(data.error)) : resolve(data.result));
    worker.onerror = (event) => reject(new Error(event.message));
    worker.postMessage([task, input]);
  });
}

const loaded = ask("load", {
  script: $("#script").value,
  wasm: $("#wasm").value,
  graphs: [...document.querySelectorAll(".graph")].map((graph) => graph.value),
});
loaded.then(showStatus, (error) => {
  $("#status").textContent = `The grader cannot start here. Try a newer browser. (${error.message})`;
});

function add(files) {
  const added = [...files].map((file) => {
    const card = element("article", "card", element("p", "text quiet", `Grading ${file.name}…`));
    return { file, name: file.name, card };
  });
  if (!added.length) return;
  photos.push(...added);
  latest = added;
  $("#results").prepend(...added.map((photo) => photo.card));
  added.forEach(enqueue);
  $(".toolbar").scrollIntoView({ behavior: "smooth" });
}

// A photo is decoded while the one before it is graded, and no sooner: they are large.
function enqueue(photo) {
  photo.fruit = Number($("#fruit").value);
  const prepared = lastButOne.then(() => photos.includes(photo) && prepare(photo));
  prepared.catch(() => {}); // `grade` tells of it
  [lastButOne, last] = [last, last.then(() => grade(photo, prepared))];
  waiting++;
  loaded.then(showStatus);
}

async function prepare(photo) {
  const canvas = await decoded(photo.file);
  photo.picture ??= { url: URL.createObjectURL(await pictureOf(canvas)), aspect: canvas.width / canvas.height };
  return frameOf(canvas);
}

async function grade(photo, prepared) {
  await loaded;
  try {
    const frame = await prepared;
    if (frame) photo.verdict = await ask("run", { ...frame, fruit: photo.fruit });
  } catch (error) {
    photo.reason = error instanceof UnreadablePhoto ? error.message : `grading it failed (${error.message})`;
  }
  waiting--;
  if (photos.includes(photo)) show(photo);
  showStatus();
}

function rowsOf({ name, verdict, reason }) {
  const rows = verdict ? fruitRows(verdict, Number($("#storage").value)) : [{ status: "unreadable", reason }];
  return rows.map((row) => ({ path: name, ...row }));
}

function show(photo) {
  const card = cardOf(photo, rowsOf(photo), Number($("#storage").value));
  photo.card.replaceWith(card);
  photo.card = card;
}

function showStatus() {
  const done = waiting ? [] : photos.map(rowsOf);
  const graded = done.filter(([row]) => row.status === "graded").length;
  const result = `${graded} of ${done.length} ${done.length === 1 ? "photo" : "photos"} graded.`;
  $("#status").textContent = waiting ? `Grading: ${waiting} to go…` : done.length ? result : "Ready.";
  $("#actions").hidden = !photos.length;
  $("#save").disabled = waiting > 0;
  $("#save-each").hidden = !done.some((rows) => rows.length > 1);
}

function save(name, rows) {
  const href = URL.createObjectURL(new Blob([csv(rows)], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

for (const [button, input] of [[$("#take"), $("#camera")], [$("#choose"), $("#photos")]]) {
  button.onclick = () => input.click();
  input.onchange = () => {
    add(input.files);
    input.value = ""; // or the same file could not be chosen again
  };
}
document.onpaste = (event) => add(event.clipboardData.files);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  add(event.dataTransfer.files);
};
$("#fruit").onchange = () => latest.forEach(enqueue); // earlier photos may be of other fruit
$("#storage").onchange = () => photos.filter((photo) => photo.verdict).forEach(show);
$("#save").onclick = () => save("grades.csv", photos.map((photo) => photoRow(rowsOf(photo))));
$("#save-each").onclick = () => save("grades-by-fruit.csv", photos.flatMap(rowsOf));
$("#clear").onclick = () => {
  for (const photo of photos.splice(0)) URL.revokeObjectURL(photo.picture?.url);
  $("#results").replaceChildren();
  showStatus();
  $("#choose").focus();
};
