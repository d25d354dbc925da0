// Uses the report's page as a reader would, and leaves the verdict in the title.

function expect(actual, wanted) {
  if (actual !== wanted) throw new Error(`got ${actual}, wanted ${wanted}`);
}
const all = (selector) => [...document.querySelectorAll(selector)];
const having = (selector, text) => all(selector).find((node) => node.textContent.includes(text));
const click = (node) => node.dispatchEvent(new MouseEvent("click", { bubbles: true }));
const isPainted = (canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);

try {
  expect(find("#function").selectedOptions[0].text, "</" + "script><img src=x>");
  expect(all("img, b").length, 0);
  expect(Boolean(having(".row", "<b onclick=x>%0</b>")), true);

  expect(all(".column").length, 2);
  expect(all(".row.removed").map((row) => row.textContent.trim()).join(), "%3:vreg_64 = COPY %7");
  expect(all("canvas").every(isPainted), true);
  expect(all("#graph g").length, 3);
  expect(all("#graph path.back").length, 1);
  expect(find("#peak h2 small").textContent, "1 VGPR");

  click(having(".column .register", "%7"));
  expect(all(".column:first-child .followed").length, 3);
  click(find("#notes .note"));
  expect(find(".row.current").textContent.trim(), "%3:vreg_64 = COPY %7");

  find("#function").selectedIndex = 1;
  find("#function").dispatchEvent(new Event("change"));
  expect(all(".row").length < 200, true);
  click(all("#graph g").at(-1));
  expect(all(".row.current").map((row) => row.textContent).join(), "bb.499:,bb.499:");
  find("#follow").value = "%5000";
  find("#follow").dispatchEvent(new Event("input"));
  click(find("#next"));
  expect(find(".active .row.current").textContent.includes("%5000"), true);
  document.title = "all checks passed";
} catch (error) {
  document.title = error.stack;
}
