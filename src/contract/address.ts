import type { Address } from './types.js';

/** Stands for one that is not known, or was erased. */
export const NO_ADDRESS: Address = {
  recipient: '',
  line1: '',
  line2: null,
  district: null,
  city: null,
  region: null,
  postalCode: null,
  country: null,
  phone: null,
};
