// A card's players act as one: the one that is chosen takes over where the other was.
for (const card of document.querySelectorAll(".card")) {
  const players = card.querySelectorAll("audio");
  let heard = players[0];
  card.querySelectorAll("input").forEach((choice, index) => {
    choice.onchange = () => {
      const left = heard, wasPlaying = !left.paused;
      heard = players[index];
      left.pause();
      for (const key of ["currentTime", "volume", "muted", "playbackRate"]) heard[key] = left[key];
      if (wasPlaying) heard.play().catch(() => {});  // a quick switch back interrupts it
    };
  });
}
// Only one player sounds at a time.
document.addEventListener("play", ({ target }) => {
  if (!target.paused) for (const player of document.querySelectorAll("audio")) if (player !== target) player.pause();
}, true);
