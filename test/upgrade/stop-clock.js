// Loaded into a release's worker. A signal stops its processors' clock, so that no timer fires before the upgrade.
const { systemClock } = await import(process.env.CLOCK_MODULE);

process.on('SIGUSR2', () => {
  const at = systemClock.now();
  systemClock.now = () => at;
  console.error('The clock stands still.');
});
