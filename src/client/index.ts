// The package's public API. Whatever is exported here is a promise to its users.
export { connect } from './connect.js';
export { OutboundError } from './error.js';
export type {
  AddressInput,
  AmendInput,
  CancelInput,
  Client,
  CommandInput,
  ConfirmInput,
  ConnectOptions,
  EraseInput,
  LineInput,
  OutboundEvent,
  PauseInput,
  ReoutboundInput,
  RequestStatus,
  ReserveInput,
  ResumeInput,
  SentCommand,
  ShippingInput,
  SubscribeOptions,
  Subscription,
  WaitOptions,
} from './types.js';
export type { Level } from '../contract/level.js';
export type { Goal } from '../contract/goals.js';
export type { StockOperationInput } from '../input/stock-operation.js';
export type { StockEvent } from '../contract/types.js';
export type {
  CopyOnHand,
  NewOrder,
  OrderItem,
  Platform,
  PlatformAdapter,
  PlatformAnswer,
  PlatformOrder,
  PlatformSettings,
  StockMovement,
  StockPage,
} from '../platform/platform.js';
