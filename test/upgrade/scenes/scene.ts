// A scene is one way in which an upgrade can catch a request.
import { expect } from 'chai';
import type { Site } from '../site.js';
import type { Upstream } from '../upstream.js';

/** The partitions of matching. */
export const [QUICK, SLOW] = [0, 1];

export type Act = (upstream: Upstream, site: Site, id: string) => Promise<unknown>;

/** The acts are in the order in which they run. Each runs for all scenes at once. */
export interface Scene {
  /** With all of the release running. */
  first?: Act;
  /** The SLOW partition of matching answers nothing of this before the upgrade. From here on, no timer fires. */
  halfAnswered?: Act;
  /** The requests processor will not read the answers to this before the upgrade. */
  answerUnread?: Act;
  /** The requests processor handles this, and no other processor hears of it before the upgrade. */
  messageUnread?: Act;
  /** With no processor running. */
  inputUnread?: Act;
  /** The state at the upgrade. Null when the release never saw the request. */
  stopped: string | null;
  /** A filter that the release's document of the request then meets, where the state says too little. */
  stored?: object;
  /** With the present version running. */
  later?: Act;
  ends: string;
  /** What else holds for the request at the end. */
  check?: (view, upstream: Upstream, site: Site) => unknown;
}

/** By request id. */
export type Scenes = Record<string, Scene>;

/** Runs one act of some scenes, and names each scene in which it fails. */
export async function play(scenes: Scenes, act: (scene: Scene, id: string) => unknown) {
  const failures = [];
  await Promise.all(
    Object.entries(scenes).map(async ([id, scene]) => {
      try {
        await act(scene, id);
      } catch (error) {
        failures.push(`${id}: ${error.message}`);
      }
    }),
  );
  if (failures.length > 0) expect.fail(failures.join('\n'));
}
