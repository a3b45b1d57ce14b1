// What a reader would find wrong with the page as it is shown: a list of complaints.
(() => {
  const SMALLEST = 11, complaints = [], width = document.documentElement.clientWidth;
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
  const complain = (fault, what) => complaints.push(`${fault}: ${what.slice(0, 60)}`);
  const boxes = (node) => {
    const range = document.createRange();
    range.selectNodeContents(node);
    return [...range.getClientRects()];
  };

  if (document.documentElement.scrollWidth > width) complain("the page scrolls sideways", "");
  for (const part of shown(".scroll, picture")) {
    if (part.scrollWidth > part.clientWidth + 1) complain("scrolls sideways", part.textContent + part.tagName);
  }
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const node = texts.currentNode, parent = node.parentElement;
    if (!node.data.trim() || !parent.checkVisibility()) continue;
    if (parent.closest("svg")) complain("scales with its figure", node.data);
    if (parseFloat(getComputedStyle(parent).fontSize) < SMALLEST) complain("small", node.data);
    if (boxes(node).some((box) => box.left < 0 || box.right > width)) complain("cut off", node.data);
  }
  for (const figure of shown("figure")) {
    const labels = [...figure.querySelectorAll(".x i, .y i, .x-title, .title, .remark, .name")];
    const placed = labels.map((e) => (e.matches("i") ? [e.getBoundingClientRect()] : boxes(e)));
    const meet = (a, b) => Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > 3;
    placed.forEach((own, i) => placed.slice(0, i).forEach((other, j) => {
      const isPair = labels[i].parentNode === labels[j].parentNode || !labels[i].matches(".x i");
      if (isPair && own.some((a) => other.some((b) => meet(a, b)))) {
        complain("overlap", `${labels[i].textContent} | ${labels[j].textContent}`);
      }
    }));
  }
  for (const image of shown("img")) {
    const drawing = atob(image.currentSrc.split(",")[1]);
    const scale = image.clientWidth / Number(drawing.match(/viewBox="0 0 ([\d.]+)/)[1]);
    const sizes = [...drawing.matchAll(/font(?:-size)?:[^;"]*?([\d.]+)px/g)].map((found) => scale * found[1]);
    if (!sizes.length || Math.min(...sizes) < SMALLEST) complain(`small (${Math.min(...sizes)})`, image.alt);
  }
  return complaints;
})()
