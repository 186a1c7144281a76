//! A login by session, for a BMC on which Basic authentication is turned off.

use reqwest::Method;
use serde_json::json;

use super::{Client, Fault, get};

/// Gives the link that closes the session. `None` says that the BMC has no sessions either.
pub async fn open(client: &mut Client) -> Result<Option<String>, Fault> {
    let Some(login) = client.login_for_session() else {
        return Ok(None);
    };
    // The service root needs no login.
    let root = get(client, "/redfish/v1/")
        .await
        .map(|it| it.body)
        .unwrap_or_default();
    let Some(sessions) = root["Links"]["Sessions"]["@odata.id"].as_str() else {
        return Ok(None);
    };
    let body = json!({"UserName": login.user.expose(), "Password": login.password.expose()});
    let reply = (client
        .send(Method::POST, sessions, Some(&body), None)
        .await?)
        .success()?;
    let Some((token, location)) = reply.session else {
        return Ok(None);
    };
    client.session = Some(token);
    Ok(location.or(reply.body["@odata.id"].as_str().map(str::to_owned)))
}
