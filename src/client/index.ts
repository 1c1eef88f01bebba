// The package's public API. Whatever is exported here is a promise to its users.
export { connect } from './connect.js';
export { OutboundError } from './error.js';
export type {
  Client,
  ConnectOptions,
  Goal,
  OutboundEvent,
  RequestStatus,
  SentCommand,
  SubscribeOptions,
  Subscription,
} from './types.js';
export type { Level } from '../contract/level.js';
export type { StockEvent } from '../contract/types.js';
export type {
  NewOrder,
  OrderItem,
  Platform,
  PlatformAdapter,
  PlatformAnswer,
  PlatformOrder,
  PlatformSettings,
} from '../platform/platform.js';
