import { RELEASES } from './release.js';
import { BUSINESS_TYPES } from './scenes/settings.js';
import { openSite, type Site } from './site.js';
import { tourClient } from './tour.js';

for (const [version, release] of Object.entries(RELEASES)) {
  describe(`the client of ${version}`, () => {
    let site: Site;
    before(async function () {
      this.timeout(600_000);
      const settings = { OUTBOUND_PLATFORM_URL: undefined, OUTBOUND_BUSINESS_TYPES: JSON.stringify(BUSINESS_TYPES) };
      site = await openSite(release, settings);
    });
    after(() => site?.close());

    it('works with a deployment that the release never set up', async () => {
      await site.present.json(['setup', '--partitions', '1']);
      await site.present.run(['--simulate-platform']);
      await tourClient(site, 'fresh');
    });
  });
}
