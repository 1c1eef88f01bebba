openapi: 3.1.0
info:
  title: book-outbound HTTP API
  version: '1'
  description: |
    Commands and stock operations go to Kafka like all others, so they are answered with 202 unless the caller waits.
    Percent-encode ids in paths, slashes included. Fields may be added to responses. An unknown field in a body is
    refused. Limits on text are in bytes of UTF-8.
servers:
  - url: /
security:
  - bearer: []

paths:
  /v1/requests:
    get:
      operationId: listRequests
      summary: A page of requests, newest first
      description: |
        A request must fit every filter that is given. They are ordered by `startedAt`. Names, phones, ids and tracking
        numbers match in any case or punctuation, by an index that follows the requests after a moment.
      parameters:
        - name: state
          in: query
          description: Without it, all but `unknown`.
          explode: false
          schema: { type: array, items: { $ref: '#/components/schemas/State' } }
        - { name: paused, in: query, schema: { type: boolean } }
        - { name: source, in: query, schema: { type: string } }
        - { name: businessType, in: query, schema: { type: string } }
        - { name: warehouse, in: query, description: Any that it may draw on., schema: { type: string } }
        - name: since
          in: query
          description: The earliest `startedAt`, as ISO 8601 or as a duration such as 2h for so long ago.
          schema: { type: string }
        - { name: until, in: query, description: 'Like `since`, and exclusive.', schema: { type: string } }
        - {
            name: enteredSince,
            in: query,
            description: The earliest time of entering its state.,
            schema: { type: string },
          }
        - { name: enteredUntil, in: query, description: It entered its state before this., schema: { type: string } }
        - name: recipient
          in: query
          description: The name, or some of its words. It needs a read-write token.
          schema: { type: string }
        - { name: phone, in: query, description: It needs a read-write token., schema: { type: string } }
        - { name: isbn, in: query, description: One of its books., schema: { type: string } }
        - { name: requestId, in: query, schema: { type: string } }
        - { name: trackingNumber, in: query, schema: { type: string } }
        - { name: orderId, in: query, description: The platform's id of any of its orders., schema: { type: string } }
        - name: metadata
          in: query
          description: Written `metadata.KEY=VALUE`, for the key that OUTBOUND_SEARCH_KEY names.
          schema:
            type: object
            propertyNames: { pattern: '^metadata\.' }
            additionalProperties: { type: string }
            examples: [{ metadata.customerId: '1042' }]
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 50 } }
        - name: cursor
          in: query
          description: From the page before. Give the same filters again.
          schema: { type: string }
      responses:
        '200':
          description: The page.
          content: { application/json: { schema: { $ref: '#/components/schemas/RequestPage' } } }
        '400': { $ref: '#/components/responses/Invalid' }
        '401': { $ref: '#/components/responses/Unauthorized' }
        '403': { $ref: '#/components/responses/Forbidden' }
        '503': { $ref: '#/components/responses/Unavailable' }
    post:
      operationId: reserve
      summary: Reserve copies for a new request
      parameters: [$ref: '#/components/parameters/wait', $ref: '#/components/parameters/until']
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Reserve' } } }
      responses: &commandResponses
        '200':
          description: The request, when the wait is over. Check its state, which may be `rejected` for want of stock.
          content: { application/json: { schema: { $ref: '#/components/schemas/Request' } } }
        '202':
          description: Kafka has the command. With `wait`, the time ran out, or the command waits for its attempt.
          headers: { Location: { description: The request's path., schema: { type: string } } }
          content: { application/json: { schema: { $ref: '#/components/schemas/AcceptedCommand' } } }
        '400': { $ref: '#/components/responses/Invalid' }
        '401': { $ref: '#/components/responses/Unauthorized' }
        '403': { $ref: '#/components/responses/Forbidden' }
        '409': { $ref: '#/components/responses/Refused' }
        '413': { $ref: '#/components/responses/TooLarge' }
        '415': { $ref: '#/components/responses/NotJson' }
        '503': { $ref: '#/components/responses/Unavailable' }

  /v1/requests/{requestId}/confirm:
    post:
      operationId: confirm
      summary: Send a reserved request on to packing
      parameters: &changeParameters
        - $ref: '#/components/parameters/requestId'
        - $ref: '#/components/parameters/wait'
        - $ref: '#/components/parameters/until'
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Confirm' } } }
      responses: *commandResponses

  /v1/requests/{requestId}/cancel:
    post:
      operationId: cancel
      summary: Undo an attempt, or the present one and all that waits
      parameters: *changeParameters
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Cancel' } } }
      responses: *commandResponses

  /v1/requests/{requestId}/reoutbound:
    post:
      operationId: reoutbound
      summary: Start the next attempt of a cancelled, expired or rejected request, or send the rest of one that ended short
      parameters: *changeParameters
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Reoutbound' } } }
      responses: *commandResponses

  /v1/requests/{requestId}/amend:
    post:
      operationId: amend
      summary: Change a live request, which keeps its copies
      parameters: *changeParameters
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Amend' } } }
      responses: *commandResponses

  /v1/requests/{requestId}/pause:
    post:
      operationId: pause
      summary: Keep a request and its copies where they are, and withdraw its orders
      parameters: *changeParameters
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Pause' } } }
      responses: *commandResponses

  /v1/requests/{requestId}/resume:
    post:
      operationId: resume
      summary: Let a paused request go on
      parameters: *changeParameters
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Resume' } } }
      responses: *commandResponses

  /v1/requests/{requestId}/erase:
    post:
      operationId: erase
      summary: Remove the recipient, address, phone and shipping note of a finished request
      parameters: *changeParameters
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Erase' } } }
      responses: *commandResponses

  /v1/events:
    get:
      operationId: followEvents
      summary: The next events, and a cursor to go on from
      description: |
        Each request's events come in order and whole. A cursor is good at any process, for as long as `outbound.events`
        keeps what follows it. Store it even when there are no events.
      parameters: &followParameters
        - name: from
          in: query
          description: '`start`, `now`, a time as ISO 8601 or as a duration such as 2h for so long ago, or a cursor.'
          schema: { type: string, default: now }
        - { name: cursor, in: query, description: From the last answer. It overrides `from`., schema: { type: string } }
        - name: wait
          in: query
          description: How long to wait for a first event, up to 60s. A bare number is seconds.
          schema: { type: string, pattern: '^\d+(ms|s|m)?$', examples: [30s] }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 1000 } }
      responses:
        '200':
          description: There may be more to come, even after fewer than `limit`.
          content: { application/json: { schema: { $ref: '#/components/schemas/EventPage' } } }
        '400': { $ref: '#/components/responses/Invalid' }
        '401': { $ref: '#/components/responses/Unauthorized' }
        '403': { $ref: '#/components/responses/Forbidden' }
        '410': { $ref: '#/components/responses/Lost' }
        '503': { $ref: '#/components/responses/Unavailable' }

  /v1/stock-changes:
    get:
      operationId: followStock
      summary: The next changes of stock levels, and a cursor to go on from
      description: From `start`, it gives every level at least once. Keep the highest `version` of each book, warehouse and condition.
      parameters: *followParameters
      responses:
        '200':
          description: There may be more to come, even after fewer than `limit`.
          content: { application/json: { schema: { $ref: '#/components/schemas/StockChangePage' } } }
        '400': { $ref: '#/components/responses/Invalid' }
        '401': { $ref: '#/components/responses/Unauthorized' }
        '403': { $ref: '#/components/responses/Forbidden' }
        '410': { $ref: '#/components/responses/Lost' }
        '503': { $ref: '#/components/responses/Unavailable' }

  /v1/stock:
    get:
      operationId: getStockLevels
      summary: What is available, held and backordered
      parameters:
        - name: isbn
          in: query
          required: true
          description: Repeat it for each book.
          schema: { type: array, minItems: 1, maxItems: 200, items: { type: string } }
      responses:
        '200':
          description: A level for each warehouse, condition and grade. A book that was never stocked has none.
          content: { application/json: { schema: { $ref: '#/components/schemas/Levels' } } }
        '400': { $ref: '#/components/responses/Invalid' }
        '401': { $ref: '#/components/responses/Unauthorized' }
        '403': { $ref: '#/components/responses/Forbidden' }
        '503': { $ref: '#/components/responses/Unavailable' }

  /v1/stock-operations:
    post:
      operationId: applyStockOperations
      summary: Receive or change copies
      description: One operation or a list. If one is invalid, none is sent. Each is applied or refused by itself.
      parameters: [$ref: '#/components/parameters/wait']
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: '#/components/schemas/StockOperation'
                - { type: array, items: { $ref: '#/components/schemas/StockOperation' } }
      responses:
        '200':
          description: With `wait`, the answers in the order of the operations, refusals included.
          content: { application/json: { schema: { $ref: '#/components/schemas/StockEvents' } } }
        '202':
          description: Kafka has the operations. Their answers come on `stock.events`, under these ids.
          content: { application/json: { schema: { $ref: '#/components/schemas/AcceptedOperations' } } }
        '400': { $ref: '#/components/responses/Invalid' }
        '401': { $ref: '#/components/responses/Unauthorized' }
        '403': { $ref: '#/components/responses/Forbidden' }
        '413': { $ref: '#/components/responses/TooLarge' }
        '415': { $ref: '#/components/responses/NotJson' }
        '503': { $ref: '#/components/responses/Unavailable' }

  /v1/warehouses:
    get:
      operationId: listWarehouses
      summary: Every warehouse, and whether it is open
      responses:
        '200':
          description: They are in the order of their names.
          content: { application/json: { schema: { $ref: '#/components/schemas/Warehouses' } } }
        '401': { $ref: '#/components/responses/Unauthorized' }
        '403': { $ref: '#/components/responses/Forbidden' }
        '503': { $ref: '#/components/responses/Unavailable' }
    post:
      operationId: addWarehouse
      summary: Make a name known. One that is known stays as it is.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/NewWarehouse' } } }
      responses: &warehouseResponses
        '200':
          description: The warehouse. Every worker goes by it within 5 s.
          content: { application/json: { schema: { $ref: '#/components/schemas/Warehouse' } } }
        '400': { $ref: '#/components/responses/Invalid' }
        '401': { $ref: '#/components/responses/Unauthorized' }
        '403': { $ref: '#/components/responses/Forbidden' }
        '404': { $ref: '#/components/responses/NotFound' }
        '409': { $ref: '#/components/responses/Refused' }
        '413': { $ref: '#/components/responses/TooLarge' }
        '415': { $ref: '#/components/responses/NotJson' }
        '503': { $ref: '#/components/responses/Unavailable' }

  /v1/warehouses/{name}/close:
    post:
      operationId: closeWarehouse
      summary: Give a warehouse no new order
      parameters: &warehouseName [{ name: name, in: path, required: true, schema: { type: string } }]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Closing' } } }
      responses: *warehouseResponses

  /v1/warehouses/{name}/open:
    post:
      operationId: openWarehouse
      summary: Let the requests that wait for a warehouse go on
      parameters: *warehouseName
      requestBody: { required: true, content: { application/json: { schema: { type: object } } } }
      responses: *warehouseResponses

  /v1/requests/{requestId}:
    get:
      operationId: getRequest
      summary: A request's state, copies, timeline and compensations
      parameters: [$ref: '#/components/parameters/requestId']
      responses:
        '200':
          description: The request.
          content: { application/json: { schema: { $ref: '#/components/schemas/Request' } } }
        '400': { $ref: '#/components/responses/Invalid' }
        '401': { $ref: '#/components/responses/Unauthorized' }
        '403': { $ref: '#/components/responses/Forbidden' }
        '404': { $ref: '#/components/responses/NotFound' }
        '503': { $ref: '#/components/responses/Unavailable' }

  /v1/copies/{sn}:
    get:
      operationId: getCopy
      summary: A copy and its whole life
      parameters: [{ name: sn, in: path, required: true, schema: { type: string } }]
      responses:
        '200':
          description: The copy.
          content: { application/json: { schema: { $ref: '#/components/schemas/Copy' } } }
        '400': { $ref: '#/components/responses/Invalid' }
        '401': { $ref: '#/components/responses/Unauthorized' }
        '403': { $ref: '#/components/responses/Forbidden' }
        '404': { $ref: '#/components/responses/NotFound' }
        '503': { $ref: '#/components/responses/Unavailable' }

  /v1/packages/{packageId}:
    get:
      operationId: getPackage
      summary: A sealed package and its platform order
      parameters: [{ name: packageId, in: path, required: true, schema: { type: string } }]
      responses:
        '200':
          description: The package.
          content: { application/json: { schema: { $ref: '#/components/schemas/Package' } } }
        '400': { $ref: '#/components/responses/Invalid' }
        '401': { $ref: '#/components/responses/Unauthorized' }
        '403': { $ref: '#/components/responses/Forbidden' }
        '404': { $ref: '#/components/responses/NotFound' }
        '503': { $ref: '#/components/responses/Unavailable' }

  /v1/openapi.json:
    get:
      operationId: getOpenApi
      summary: This document
      security: []
      responses:
        '200':
          description: The document, as JSON.
          content: { application/json: { schema: { type: object } } }

webhooks:
  event:
    post:
      operationId: receiveWebhook
      summary: What each of OUTBOUND_SUBSCRIBERS is sent, signed as Standard Webhooks
      security: []
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: '#/components/schemas/Webhook' } } }
      responses:
        '200': { description: 'Any 2xx takes it. Anything else has it sent again, under the same `webhook-id`.' }

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: |
        OUTBOUND_API_TOKEN may do everything and OUTBOUND_API_READ_TOKEN may only GET. One of OUTBOUND_NAMED_TOKENS may
        be tied to a source. It then sends as that source, sees only its requests and events, and may call nothing
        else but GET /v1/stock and /v1/stock-changes. With no token set, the server listens on loopback alone and asks for none.

  parameters:
    requestId: { name: requestId, in: path, required: true, schema: { $ref: '#/components/schemas/Id' } }
    wait:
      name: wait
      in: query
      description: How long to wait for the outcome, up to 60s. A bare number is seconds.
      schema: { type: string, pattern: '^\d+(ms|s|m)?$', examples: [10s] }
    until:
      name: until
      in: query
      description: |
        Ends the wait when the attempt has reached or passed this, or has ended short of it. `applied` is the command's
        own effect. `wait` is then 30s by default. Without `until`, a wait ends when the request is at rest, or when an
        amend, a pause or a resume is applied.
      schema:
        { type: string, enum: [backordered, reserved, pending-merge, packed, ordered, shipped, cancelled, applied] }

  responses:
    Invalid:
      description: The input is not valid, and nothing was sent. `detail` names the field.
      content: &problem { application/problem+json: { schema: { $ref: '#/components/schemas/Problem' } } }
    Unauthorized: { description: The token is missing or wrong., content: *problem }
    Forbidden:
      description: The token is read-only or tied to a source. Or none is configured, and Host or Origin is not the server's own.
      content: *problem
    NotFound:
      { description: Nothing has this id. A command that was just sent may not be handled yet., content: *problem }
    Refused:
      { description: 'With `wait`, the command was refused, or the cancel, amend or pause failed.', content: *problem }
    Lost:
      description: '`events-lost`: what follows the cursor was deleted by retention, or the topic was recreated.'
      content: *problem
    TooLarge: { description: 'The body exceeds 1,000,000 bytes.', content: *problem }
    NotJson: { description: The content type is not application/json., content: *problem }
    Unavailable:
      description: |
        `unavailable`: Kafka, the registry or MongoDB is away, and what was sent may still be stored.
        A read gets it too when what it would show is not in the changelog after 5 s.
        `overloaded`: too many calls are in flight, and nothing was sent. Repeating the call is safe.
      headers: { Retry-After: { description: Seconds., schema: { type: integer } } }
      content: *problem

  schemas:
    Id: { type: string, minLength: 1, maxLength: 128 }
    OptionalId: { type: [string, 'null'], minLength: 1, maxLength: 128 }
    OptionalText: { type: [string, 'null'], maxLength: 512 }
    Time: { type: string, format: date-time }
    Sns: { type: array, items: { type: string, minLength: 1, maxLength: 64 } }
    State:
      type: string
      description: It is `unknown` while only early or refused commands have named the id.
      enum:
        - unknown
        - matching
        - backordered
        - reserved
        - pending-merge
        - packed
        - ordered
        - cancelling
        - shipped
        - partially-shipped
        - cancelled
        - expired
        - rejected

    Problem:
      type: object
      description: RFC 9457.
      required: [title, status, reason, detail]
      properties:
        title: { type: string }
        status: { type: integer }
        reason: { type: string, description: A fixed code for programs. }
        detail: { type: string, description: An explanation for people. }
        cancelledSns: { $ref: '#/components/schemas/Sns', description: With `partly-cancelled`. }
        remainingSns:
          {
            $ref: '#/components/schemas/Sns',
            description: 'With `partly-cancelled`: those that have left or still go.',
          }

    Address:
      type: object
      required: [recipient, line1]
      additionalProperties: false
      properties:
        recipient: { type: string, maxLength: 512 }
        line1: { type: string, maxLength: 512 }
        line2: { $ref: '#/components/schemas/OptionalText' }
        district: { $ref: '#/components/schemas/OptionalText' }
        city: { $ref: '#/components/schemas/OptionalText' }
        region: { $ref: '#/components/schemas/OptionalText' }
        postalCode: { $ref: '#/components/schemas/OptionalText' }
        country: { $ref: '#/components/schemas/OptionalText' }
        phone: { $ref: '#/components/schemas/OptionalText' }

    Shipping:
      type: object
      description: Passed on to the platform. Requests share a package only when theirs is the same.
      additionalProperties: false
      properties:
        carrier: { $ref: '#/components/schemas/OptionalId' }
        service: { $ref: '#/components/schemas/OptionalId' }
        note: { $ref: '#/components/schemas/OptionalText' }

    Paused:
      type: object
      required: [since, reason]
      properties:
        since: { $ref: '#/components/schemas/Time' }
        reason: { type: [string, 'null'] }

    AskedLine:
      type: object
      required: [isbn]
      additionalProperties: false
      properties:
        isbn: { type: string, description: 'ISBN-13 or ISBN-10, in any usual spelling.' }
        quantity: { type: [integer, 'null'], minimum: 1, maximum: 50000, description: Required without `sns`. }
        sns: { type: [array, 'null'], items: { type: string }, description: Copies that must be among them. }
        grades:
          type: [array, 'null']
          items: { type: string }
          description: The only ones that will do, in order of preference.

    Reserve:
      type: object
      required: [requestId, businessType, address, lines]
      properties:
        requestId: { $ref: '#/components/schemas/Id' }
        commandId: &commandId
          $ref: '#/components/schemas/OptionalId'
          description: |
            Makes a repeat get the first answer, also when that was a refusal. Without one, a command that could be
            either a retry or a new wish changes nothing, and is refused as `command-id-needed`.
        traceparent: &traceparent
          type: [string, 'null']
          description: A W3C trace context. The header of this name does as well.
        actor: &actor
          $ref: '#/components/schemas/OptionalId'
          description: Who is acting, for the timeline. With a token, it is the token's name.
        source: &source
          $ref: '#/components/schemas/OptionalId'
          description: The originating service. All commands of a request must give the same one.
        businessType: { type: string, examples: [purchase, defective-return] }
        address: { $ref: '#/components/schemas/Address' }
        shipping: { anyOf: [$ref: '#/components/schemas/Shipping', type: 'null'] }
        lines: { type: array, minItems: 1, maxItems: 5000, items: { $ref: '#/components/schemas/AskedLine' } }
        fill: { type: [string, 'null'], enum: [all, partial, backorder, null], default: all }
        shipAvailable:
          type: [boolean, 'null']
          description: A backorder sends what is there now, and the rest as it arrives.
        autoConfirm: { type: [boolean, 'null'], default: false }
        warehouse: { $ref: '#/components/schemas/OptionalId' }
        warehouses: &warehouses
          type: [array, 'null']
          minItems: 1
          maxItems: 16
          items: { $ref: '#/components/schemas/Id' }
          description: In order of preference. A reserve gives this or `warehouse`.
        split: { type: [boolean, 'null'], default: true, description: False keeps it to one of its warehouses. }
        holdUntil: &holdUntil
          type: [string, integer, 'null']
          description: |
            Until when the copies wait for a confirm, also a backorder's. ISO 8601, or milliseconds since 1970.
            An amend is refused as `hold-passed` if it has passed.
        express: &express
          type: [boolean, 'null']
          description: Seals its package without waiting for the packing window.
        supplier: { $ref: '#/components/schemas/OptionalId', description: 'For a return: take only its copies.' }
        metadata:
          type: [object, 'null']
          description: Echoed in the events of the request.
          maxProperties: 32
          additionalProperties: { type: string, maxLength: 512 }

    Confirm:
      type: object
      required: [attempt]
      properties:
        attempt: { type: integer, minimum: 1, maximum: 1000 }
        commandId: *commandId
        actor: *actor
        traceparent: *traceparent
        source: *source

    Cancel:
      type: object
      description: It needs `attempt`, or `everyAttempt` set to true.
      properties:
        attempt: &optionalAttempt { type: [integer, 'null'], minimum: 1, maximum: 1000 }
        everyAttempt:
          type: [boolean, 'null']
          description: Ends the present attempt, whichever that is, and all commands that wait.
        dropWaiting:
          type: [boolean, 'null']
          description: Ends all commands that wait too, but no other attempt than the one that is named.
        reason: { $ref: '#/components/schemas/OptionalText' }
        commandId: *commandId
        actor: *actor
        traceparent: *traceparent
        source: *source

    Resume:
      type: object
      description: Without `attempt`, it is for the present one.
      required: [commandId]
      properties:
        commandId: { $ref: '#/components/schemas/Id', description: 'New for each change, and the same in a repeat.' }
        actor: *actor
        traceparent: *traceparent
        source: *source
        attempt: *optionalAttempt
        ifVersion: { type: [integer, 'null'], minimum: 1, description: Refuses it unless the request has this version. }

    Erase:
      type: object
      description: With `attempt`, it is refused once the request is at another.
      properties:
        commandId: *commandId
        actor: *actor
        traceparent: *traceparent
        source: *source
        attempt: *optionalAttempt

    Pause:
      allOf:
        - $ref: '#/components/schemas/Resume'
        - type: object
          properties: { reason: { $ref: '#/components/schemas/OptionalText' } }

    Amend:
      description: It needs one of its own fields, and applies all or none. `lines` is the whole new list.
      allOf:
        - $ref: '#/components/schemas/Resume'
        - type: object
          properties:
            address: { anyOf: [$ref: '#/components/schemas/Address', type: 'null'] }
            shipping:
              anyOf: [$ref: '#/components/schemas/Shipping', type: 'null']
              description: An empty one takes the present one away.
            lines:
              { type: [array, 'null'], minItems: 1, maxItems: 5000, items: { $ref: '#/components/schemas/AskedLine' } }
            warehouses: *warehouses
            holdUntil: *holdUntil
            express: *express

    Reoutbound:
      description: '`attempt` is the one that is replaced.'
      allOf:
        - $ref: '#/components/schemas/Confirm'
        - type: object
          properties:
            address: { anyOf: [$ref: '#/components/schemas/Address', type: 'null'] }
            warehouses: *warehouses

    StockOperation:
      type: object
      additionalProperties: false
      properties:
        operation:
          type: string
          enum: [receive, restock, mark-defective, write-off, restore, move, regrade, correct, block, unblock]
          default: receive
        operationId:
          $ref: '#/components/schemas/OptionalId'
          description: Identifies the operation among those on this SN. Optional for receive only.
        sn: { type: string, maxLength: 64, description: 'Required, but for block and unblock, which take an ISBN.' }
        isbn: { type: [string, 'null'], description: 'For a known copy, it is looked up by the SN.' }
        condition: { type: [string, 'null'], enum: [good, defective, null] }
        grade: { $ref: '#/components/schemas/OptionalId', description: Required for regrade. }
        warehouse: { $ref: '#/components/schemas/OptionalId', description: Required for move. }
        receivedAt: { type: [string, integer, 'null'], description: ISO 8601 or milliseconds since 1970. }
        supplier: { $ref: '#/components/schemas/OptionalId' }
        requestId:
          {
            $ref: '#/components/schemas/OptionalId',
            description: 'For restock: refuse it unless this request shipped the copy.',
          }
        recordVersion:
          $ref: '#/components/schemas/OptionalId'
          description: 'For correct: refuse it unless the copy still has this version, which an export gives.'
        ifStatus:
          type: [string, 'null']
          description: 'For restore and write-off: refuse it unless the copy is available, held, quarantined or written-off, as given.'
        reason: { $ref: '#/components/schemas/OptionalText' }

    NewWarehouse: { type: object, required: [name], properties: { name: { $ref: '#/components/schemas/Id' } } }
    Closing:
      type: object
      properties:
        move: { type: boolean, description: Sends its unpicked orders to other warehouses that they allow. }

    AcceptedCommand:
      type: object
      required: [requestId, commandId]
      properties:
        requestId: { type: string }
        commandId: { type: string, description: It is made up if none was given. }

    AcceptedOperations:
      type: object
      required: [operations]
      properties: { operations: { type: array, items: { $ref: '#/components/schemas/AcceptedOperation' } } }
    AcceptedOperation:
      type: object
      required: [sn, operationId]
      properties: { sn: { type: string }, operationId: { type: string } }

    Level:
      type: object
      required: [isbn, warehouse, condition, grade, available, held, backordered]
      properties:
        isbn: { type: string }
        warehouse: { type: string }
        condition: { type: string, enum: [good, defective] }
        grade: { type: [string, 'null'], description: Null for ungraded and defective copies. }
        available: { type: integer }
        held: { type: integer, description: 'Reserved, and not yet shipped.' }
        backordered: { type: integer, description: A line counts under its first warehouse and its first grade. }

    Warehouse:
      type: object
      required: [name, state, closedAt, move]
      properties:
        name: { type: string }
        state: { type: string, enum: [open, closed] }
        closedAt: { type: [string, 'null'], format: date-time }
        move: { type: boolean, description: It was closed with `move`. }

    StockEvent:
      type: object
      required: [eventId, operationId, operation, sn, isbn, at, outcome, reason, detail, holder]
      properties:
        eventId: { type: string }
        operationId: { type: string }
        operation: { type: string }
        sn: { type: string }
        isbn: { type: string }
        at: { type: integer, format: int64, description: 'Milliseconds since 1970, as on `stock.events`.' }
        outcome: { type: string, enum: [applied, unchanged, refused] }
        reason: { type: [string, 'null'] }
        detail: { type: [string, 'null'] }
        holder: { type: [string, 'null'], description: The request that has the copy. }

    Line:
      type: object
      required: [isbn, quantity, sns, grades, shortage]
      properties:
        isbn: { type: string }
        quantity: { type: integer, description: How many were asked for. }
        sns: { $ref: '#/components/schemas/Sns', description: The copies that are held or have left. }
        grades:
          {
            type: array,
            items: { $ref: '#/components/schemas/GradedCopies' },
            description: Those of them that have a grade.,
          }
        shortage: { anyOf: [$ref: '#/components/schemas/Shortage', type: 'null'] }

    GradedCopies:
      type: object
      required: [grade, sns]
      properties:
        grade: { type: string }
        sns: { $ref: '#/components/schemas/Sns' }

    Shortage:
      type: object
      required: [reason, missing, refusedSns]
      properties:
        reason: { type: string }
        missing: { type: integer }
        refusedSns: { type: array, items: { $ref: '#/components/schemas/RefusedSn' } }

    RefusedSn:
      type: object
      required: [sn, reason, holder]
      properties:
        sn: { type: string }
        reason: { type: string }
        holder: { type: [string, 'null'] }

    Metadata: { type: object, additionalProperties: { type: string } }

    RequestSummary:
      type: object
      required:
        [
          requestId,
          state,
          attempt,
          quantity,
          reason,
          detail,
          atRest,
          version,
          startedAt,
          since,
          expiresAt,
          erasedAt,
          source,
          businessType,
          fill,
          warehouse,
          warehouses,
          split,
          shipAvailable,
          express,
          paused,
          shipping,
          metadata,
          packages,
        ]
      properties:
        requestId: { type: string }
        state: { $ref: '#/components/schemas/State' }
        attempt: { type: integer }
        quantity: { type: integer, description: How many copies it asks for. }
        reason: { type: [string, 'null'], description: Why it is in this state. }
        detail: { type: [string, 'null'] }
        atRest: { type: boolean, description: 'Nothing more happens without a command, new stock or an expiry.' }
        version: { type: integer, description: Of its last event. }
        startedAt: { $ref: '#/components/schemas/Time', description: When its present attempt began. }
        since: { $ref: '#/components/schemas/Time', description: When it entered its state. }
        expiresAt: { type: [string, 'null'], format: date-time }
        erasedAt: { type: [string, 'null'], format: date-time }
        source: { type: [string, 'null'] }
        businessType: { type: [string, 'null'] }
        fill: { type: [string, 'null'] }
        warehouse: { type: [string, 'null'], description: The one that has most of its copies. }
        warehouses: { type: array, items: { type: string } }
        split: { type: boolean }
        shipAvailable: { type: boolean }
        express: { type: boolean }
        paused: { anyOf: [$ref: '#/components/schemas/Paused', type: 'null'] }
        shipping: { anyOf: [$ref: '#/components/schemas/Carriage', type: 'null'] }
        metadata: { $ref: '#/components/schemas/Metadata' }
        packages: { type: array, items: { $ref: '#/components/schemas/Parcel' } }

    Request:
      allOf:
        - $ref: '#/components/schemas/RequestSummary'
        - type: object
          required: [lines, missingSns, cancelledSns, tries, waitsFor, allows, waitingCommands, timeline, compensations]
          properties:
            lines: { type: array, items: { $ref: '#/components/schemas/Line' } }
            missingSns: { $ref: '#/components/schemas/Sns', description: 'Left out of a short shipment, or refused.' }
            cancelledSns: { $ref: '#/components/schemas/Sns', description: Cancelled while the others went on. }
            tries: { type: integer, description: How often this attempt has made good. }
            waitsFor:
              {
                type: array,
                items: { type: string },
                description: 'What a person must clear: `warehouse:NAME`, `book:ISBN` or `flag:ID`.',
              }
            allows:
              {
                type: array,
                items: { $ref: '#/components/schemas/CommandName' },
                description: The commands that would change it now.,
              }
            waitingCommands: { type: array, items: { $ref: '#/components/schemas/WaitingCommand' } }
            timeline: { type: array, items: { $ref: '#/components/schemas/TimelineEntry' } }
            compensations: { type: array, items: { $ref: '#/components/schemas/Compensation' } }

    CommandName: { type: string, enum: [confirm, amend, pause, resume, cancel, reoutbound, erase] }

    Carriage:
      type: object
      required: [carrier, service]
      properties:
        carrier: { type: [string, 'null'] }
        service: { type: [string, 'null'] }

    Parcel:
      type: object
      required: [packageId, orderId, warehouse, trackingNumbers, shipments]
      properties:
        packageId: { type: string }
        orderId: { type: [string, 'null'] }
        warehouse: { type: [string, 'null'] }
        trackingNumbers: { type: array, items: { type: string } }
        shipments: { type: array, items: { $ref: '#/components/schemas/Tracking' } }

    Tracking:
      type: object
      required: [trackingNumber, carrier]
      properties:
        trackingNumber: { type: string }
        carrier: { type: [string, 'null'] }

    Exchange:
      type: object
      description: A copy gave way to another.
      required: [isbn, sn, by]
      properties:
        isbn: { type: string }
        sn: { type: string }
        by: { type: [string, 'null'] }

    WaitingCommand:
      type: object
      required: [command, attempt, commandId]
      properties:
        command: { $ref: '#/components/schemas/CommandName' }
        attempt: { type: integer }
        commandId: { type: [string, 'null'] }

    TimelineEntry:
      type: object
      required:
        [
          version,
          at,
          type,
          state,
          attempt,
          source,
          command,
          commandId,
          actor,
          reason,
          detail,
          paused,
          sns,
          parcel,
          exchanges,
        ]
      properties:
        version: { type: integer }
        at: { $ref: '#/components/schemas/Time' }
        type: { type: string }
        state: { $ref: '#/components/schemas/State' }
        attempt: { type: integer }
        source: { type: [string, 'null'] }
        command: { type: [string, 'null'] }
        commandId: { type: [string, 'null'] }
        actor: { type: [string, 'null'], description: Who sent the command that it follows from. }
        reason: { type: [string, 'null'] }
        detail: { type: [string, 'null'] }
        paused: { anyOf: [$ref: '#/components/schemas/Paused', type: 'null'] }
        sns: { $ref: '#/components/schemas/Sns', description: Those that left in a parcel or were returned. }
        parcel: { anyOf: [$ref: '#/components/schemas/Parcel', type: 'null'] }
        exchanges: { type: array, items: { $ref: '#/components/schemas/Exchange' } }

    Compensation:
      type: object
      required: [attempt, action, cause, part, packageId, copies, at, outcome, finishedAt]
      properties:
        attempt: { type: integer }
        action: { type: string }
        cause: { type: string }
        part: { type: [integer, 'null'] }
        packageId: { type: [string, 'null'] }
        copies: { type: integer }
        at: { $ref: '#/components/schemas/Time' }
        outcome: { type: string, enum: [pending, done, refused, overtaken] }
        finishedAt: { type: [string, 'null'], format: date-time }

    Event:
      type: object
      description: A record of `outbound.events` with its parts joined. schemas/event.avsc explains the fields.
      required:
        [
          eventId,
          requestId,
          version,
          type,
          state,
          attempt,
          at,
          source,
          businessType,
          command,
          commandId,
          traceparent,
          inReplyTo,
          reason,
          detail,
          lines,
          packages,
          exchanges,
          sns,
          cancelledSns,
          metadata,
          paused,
        ]
      properties:
        eventId: { type: string }
        requestId: { type: string }
        version: { type: integer }
        type: { type: string }
        state: { $ref: '#/components/schemas/State' }
        attempt: { type: integer }
        at: { type: integer, format: int64, description: Milliseconds since 1970. }
        source: { type: [string, 'null'] }
        businessType: { type: [string, 'null'] }
        command: { type: [string, 'null'] }
        commandId: { type: [string, 'null'] }
        traceparent: { type: [string, 'null'] }
        inReplyTo: { type: [string, 'null'], description: Always null here. }
        reason: { type: [string, 'null'] }
        detail: { type: [string, 'null'] }
        lines: { type: array, items: { $ref: '#/components/schemas/Line' } }
        packages: { type: array, items: { $ref: '#/components/schemas/Parcel' } }
        exchanges: { type: array, items: { $ref: '#/components/schemas/Exchange' } }
        sns: { $ref: '#/components/schemas/Sns' }
        cancelledSns: { $ref: '#/components/schemas/Sns' }
        metadata: { $ref: '#/components/schemas/Metadata' }
        paused: { anyOf: [$ref: '#/components/schemas/EventPause', type: 'null'] }

    EventPause:
      type: object
      required: [since, reason]
      properties:
        since: { type: integer, format: int64, description: Milliseconds since 1970. }
        reason: { type: [string, 'null'] }

    StockChange:
      type: object
      required: [isbn, warehouse, condition, available, backordered, grades, version, at]
      properties:
        isbn: { type: string }
        warehouse: { type: string }
        condition: { type: string, enum: [good, defective] }
        available: { type: integer }
        backordered: { type: integer }
        grades: { type: object, additionalProperties: { type: integer }, description: The available copies by grade. }
        version:
          {
            type: integer,
            format: int64,
            description: 'Ignore it after a higher one for this book, warehouse and condition.',
          }
        at: { type: integer, format: int64, description: Milliseconds since 1970. }

    Webhook:
      type: object
      required: [type, timestamp, data]
      properties:
        type: { type: string, description: "An event's type, or `stock-changed`." }
        timestamp: { $ref: '#/components/schemas/Time' }
        data: { anyOf: [$ref: '#/components/schemas/Event', $ref: '#/components/schemas/StockChange'] }

    RequestPage:
      type: object
      required: [requests, cursor]
      properties:
        requests: { type: array, items: { $ref: '#/components/schemas/RequestSummary' } }
        cursor: { type: [string, 'null'], description: Null on the last page. }

    EventPage:
      type: object
      required: [events, cursor]
      properties:
        events: { type: array, items: { $ref: '#/components/schemas/Event' } }
        cursor: { type: string }

    StockChangePage:
      type: object
      required: [changes, cursor]
      properties:
        changes: { type: array, items: { $ref: '#/components/schemas/StockChange' } }
        cursor: { type: string }

    Levels:
      type: object
      required: [levels]
      properties:
        levels: { type: array, items: { $ref: '#/components/schemas/Level' } }

    StockEvents:
      type: object
      required: [events]
      properties:
        events: { type: array, items: { $ref: '#/components/schemas/StockEvent' } }

    Warehouses:
      type: object
      required: [warehouses]
      properties:
        warehouses: { type: array, items: { $ref: '#/components/schemas/Warehouse' } }

    Package:
      type: object
      required:
        [packageId, state, since, sealedAt, platform, warehouse, businessType, orderId, parts, shipments, lastFailure]
      properties:
        packageId: { type: string }
        state: { type: string, enum: [sealed, creating, ordered, shipped, cancelled] }
        since: { $ref: '#/components/schemas/Time' }
        sealedAt: { $ref: '#/components/schemas/Time' }
        platform: { type: string, description: 'The name of its platform, such as default.' }
        warehouse: { type: string }
        businessType: { type: string }
        orderId: { type: [string, 'null'], description: "The platform's id." }
        parts: { type: array, items: { $ref: '#/components/schemas/PackagePart' } }
        shipments: { type: array, items: { $ref: '#/components/schemas/Shipment' } }
        lastFailure: { type: [string, 'null'], description: Why the last call to the platform settled nothing. }

    PackagePart:
      type: object
      required: [requestId, attempt, copies]
      properties:
        requestId: { type: string }
        attempt: { type: integer }
        copies: { type: array, items: { $ref: '#/components/schemas/Copies' } }

    Copies:
      type: object
      required: [isbn, sns]
      properties:
        isbn: { type: string }
        sns: { $ref: '#/components/schemas/Sns' }

    Shipment:
      type: object
      required: [trackingNumber, carrier, sns]
      properties:
        trackingNumber: { type: [string, 'null'] }
        carrier: { type: [string, 'null'] }
        sns: { $ref: '#/components/schemas/Sns' }

    Copy:
      type: object
      required: [sn, isbn, status, holder, warehouse, condition, grade, supplier, receivedAt, life]
      properties:
        sn: { type: string }
        isbn: { type: string }
        status: { type: string, enum: [available, held, shipped, quarantined, written-off] }
        holder: { anyOf: [$ref: '#/components/schemas/Holder', type: 'null'] }
        warehouse: { type: string }
        condition: { type: string, enum: [good, defective] }
        grade: { type: [string, 'null'] }
        supplier: { type: [string, 'null'] }
        receivedAt: { $ref: '#/components/schemas/Time' }
        life: { type: array, items: { $ref: '#/components/schemas/Movement' }, description: Oldest first. }

    Holder:
      type: object
      required: [requestId, attempt]
      properties:
        requestId: { type: string }
        attempt: { type: integer }

    Movement:
      type: object
      description: The fields mean what they do on `outbound-log`.
      required:
        [
          at,
          movement,
          status,
          warehouse,
          condition,
          grade,
          requestId,
          attempt,
          packageId,
          trackingNumber,
          carrier,
          exchangedWith,
          operationId,
          reason,
        ]
      properties:
        at: { $ref: '#/components/schemas/Time' }
        movement: { type: string }
        status: { type: string }
        warehouse: { type: string }
        condition: { type: string }
        grade: { type: [string, 'null'] }
        requestId: { type: [string, 'null'] }
        attempt: { type: [integer, 'null'] }
        packageId: { type: [string, 'null'] }
        trackingNumber: { type: [string, 'null'] }
        carrier: { type: [string, 'null'] }
        exchangedWith: { type: [string, 'null'] }
        operationId: { type: [string, 'null'] }
        reason: { type: [string, 'null'] }
