const TYPES: Readonly<Record<number, string>> = {
  404: 'NotFoundError',
  429: 'RateLimitError',
  500: 'InternalServerError',
  503: 'ServiceUnavailableError',
};

/** Thrown to answer a request with an error body in vLLM's format. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly param: string | null = null,
  ) {
    super(message);
  }

  get body(): object {
    const { status, message, param } = this;
    return { error: { message, type: TYPES[status] ?? 'BadRequestError', param, code: status } };
  }
}
