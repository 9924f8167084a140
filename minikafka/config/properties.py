"""Java properties files, such as Kafka's server.properties."""

from minikafka.config.setting import ConfigError, trim


def parse_properties(data: bytes) -> dict[str, str]:
    import javaproperties

    try:
        properties = javaproperties.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"line {line} is not UTF-8 text: save the file as UTF-8") from None
    except javaproperties.InvalidUEscapeError as error:
        raise ConfigError(
            f"invalid escape {error.escape!r}: write each backslash in a value twice"
        ) from None
    return {key: trim(value) for key, value in properties.items()}
