// A figure of the report, on a page of its own size. `figure_files.py` gives the input.
#let (caption, pictures) = json(bytes(sys.inputs.figure))
#set page(width: auto, height: auto, margin: if caption == none { 0pt } else { 8pt })
#set text(font: "DejaVu Sans", size: 8pt)

#if caption == none {
  let picture = image(pictures.first().file)
  context box(width: calc.min(measure(picture).width, 16cm), picture)
} else {
  let tiles = pictures.map(each => stack(
    spacing: 4pt, image(each.file, width: 3cm, height: 3cm, fit: "contain"), each.label,
  ))
  let columns = calc.min(tiles.len(), 6)
  block(width: calc.max(columns, 2) * (3cm + 6pt) - 6pt, strong(caption))
  grid(columns: (3cm,) * columns, gutter: 6pt, ..tiles)
}
